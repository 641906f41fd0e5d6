"""A throwaway PostgreSQL cluster on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.machine import free_port, lacking


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    if not initdb:
        lacking("PostgreSQL")
    return Path(initdb).resolve().parent


class Postgres:
    def __init__(self):
        self.programs = _programs()
        self.port = free_port()
        # Postgres refuses to run as root, and pytest's own folders are closed to other users.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="driftseal-postgres-"))
        self.data = self.folder / "data"
        self.data.mkdir(mode=0o700)
        self._own(self.folder)

    def _own(self, folder):
        if self.user:
            shutil.chown(folder, self.user)

    def _run(self, program, *arguments, check=True):
        command = [self.programs / program, "-D", "data", *arguments]
        return subprocess.run(
            command, cwd=self.folder, user=self.user, check=check, stdout=subprocess.DEVNULL
        )

    def start(self):
        if not any(self.data.iterdir()):
            self._own(self.data)
            self._run(
                "initdb", "-U", "driftseal", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
            )
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "-w", "-l", "postgres.log", "-o", options)

    @property
    def running(self):
        if not (self.data / "postmaster.pid").exists():
            return False
        return self._run("pg_ctl", "status", check=False).returncode == 0

    def stop(self):
        if self.running:
            self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def remove(self):
        shutil.rmtree(self.folder)

    def new_database(self):
        """The URL of an empty one."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def set_read_only(self, read_only):
        """For the whole server, and for open connections too, as in a failover."""
        self._execute(f"ALTER SYSTEM SET default_transaction_read_only = {read_only}")
        self._execute("SELECT pg_reload_conf()")

    def _url(self, database):
        return f"postgresql://driftseal@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.remove()
