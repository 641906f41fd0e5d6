"""The services as processes, forked with their imports done so that a restart is cheap."""

import multiprocessing
import os
import signal
from contextlib import contextmanager

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [f"driftseal.runtime.services.{name}" for name in ("assembler", "evaluator", "findings")]
    + [
        "driftseal.checks.input",
        "driftseal.infra.broker.kafka",
        "driftseal.web.app",
        "alembic.command",
        "psycopg",
    ]
)
ROLES = ["assembler", "assembler", "evaluator", "evaluator", "findings"]


def serve(role, environment, log):
    from driftseal.cli import main

    os.environ.update(environment)
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    main(["serve", role])


class Fleet:
    def __init__(self, environment, log_path):
        self._environment = environment
        self._log = log_path
        self.members = [None] * len(ROLES)

    def places(self, *roles):
        return [place for place, role in enumerate(ROLES) if role in roles]

    def start(self, place):
        self.members[place] = PROCESSES.Process(
            target=serve, args=[ROLES[place], self._environment, self._log]
        )
        self.members[place].start()

    def end(self, place, number=signal.SIGKILL):
        member = self.members[place]
        self.members[place] = None
        assert member.is_alive(), f"the {ROLES[place]} ended by itself with {member.exitcode}"
        os.kill(member.pid, number)
        member.join(120)
        assert member.exitcode == (-signal.SIGKILL if number == signal.SIGKILL else 0)

    @contextmanager
    def paused(self, place):
        os.kill(self.members[place].pid, signal.SIGSTOP)
        yield
        os.kill(self.members[place].pid, signal.SIGCONT)

    def __enter__(self):
        for place in range(len(ROLES)):
            self.start(place)
        return self

    def __exit__(self, *_):
        for member in filter(None, self.members):
            member.kill()
            member.join()
