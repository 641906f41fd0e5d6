"""Median milliseconds a window, beside the fastest peer at each workload of
../shared/peers/workloads.py.
"""

import json
import subprocess
import sys

from tests.benchmarks import peers
from tests.support.machine import SHARED

FASTEST_PEERS = {
    "alibi": ["table-small", "ks", "knn"],
    "nannyml": ["table-large"],
    "frouros": ["cvm"],
    "dataeval": ["mmd"],
}


def timed(interpreter, adapter, workloads):
    command = [interpreter, "-B", SHARED / "peers/workloads.py", adapter, *workloads]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def main():
    figures = {}
    for peer, workloads in FASTEST_PEERS.items():
        theirs, ours = (
            timed(peers.python(peer), peer, workloads),
            timed(sys.executable, "driftseal", workloads),
        )
        for name in workloads:
            figures[name] = {
                peer: theirs[name],
                "ours": ours[name],
                "times": round(theirs[name] / ours[name], 1),
            }
    return figures


if __name__ == "__main__":
    print(json.dumps(main()))
