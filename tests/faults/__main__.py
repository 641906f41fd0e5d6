"""`python -m tests.faults` is the whole fault run, on its own servers. It prints JSON."""

import json
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.run import FaultRun
from tests.faults.servers import servers
from tests.support.disk import MOUNTING, can_mount

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the disks are unmounted
    if not can_mount():
        print(f"No disk will be filled: {MOUNTING}.", file=sys.stderr)
    folder = Path(tempfile.mkdtemp(prefix="driftseal-faults-"))
    started = time.monotonic()
    with servers(folder, megabytes=2_048) as own:
        try:
            figures = FaultRun(folder, *own).play(
                kills=100, rounds=2, envelopes=2_000_000, rate=4_000
            )
        except Exception:
            shutil.copytree(folder / "home" / "evidence", folder / "evidence")
            print(f"The logs and a copy of the store are in {folder}.", file=sys.stderr)
            raise
    print(json.dumps({**figures, "seconds": round(time.monotonic() - started)}))
    shutil.rmtree(folder)
