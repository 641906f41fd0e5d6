"""A fault run's own Kafka and Postgres, each on a small disk where mounting is allowed."""

from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.disk import Disk, can_mount
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres


class Servers(NamedTuple):
    kafka: Kafka
    postgres: Postgres
    disks: dict[str, Disk]


@contextmanager
def servers(folder, megabytes):
    """Each disk has that size, but takes memory only for what it holds."""
    kafka = Kafka(folder)
    postgres = Postgres()
    places = {
        "store": Path(folder, "home", "evidence"),
        "kafka": kafka.data,
        "postgres": postgres.data,
    }
    with ExitStack() as stack:
        stack.callback(postgres.remove)
        disks = {
            name: stack.enter_context(Disk(path, megabytes))
            for name, path in places.items()
            if can_mount()
        }
        for server in (kafka, postgres):
            stack.callback(server.stop)
            server.start()
        yield Servers(kafka, postgres, disks)
