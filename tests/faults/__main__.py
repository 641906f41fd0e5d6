"""`python -m tests.faults` is the whole fault run, on servers of its own. It prints one JSON object."""

import json
import shutil
import tempfile

from tests.faults.run import FaultRun
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres

if __name__ == "__main__":
    folder = tempfile.mkdtemp(prefix="driftseal-faults-")  # left, with the services' log, if the run fails
    with Kafka(folder) as kafka, Postgres() as postgres:
        print(json.dumps(FaultRun(folder, kafka, postgres).play(kills=100, rounds=2, envelopes=2_000_000, rate=4_000)))
    shutil.rmtree(folder)
