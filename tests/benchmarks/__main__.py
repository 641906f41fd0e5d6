"""`make bench`: the speed benchmarks, one after another. Name some to run only those."""

import subprocess
import sys

SPEED = "detectors topk commands producer assembler latency evaluator gateway intake pages breadth"

if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:] or SPEED.split():
        print(f"{name}:", flush=True)
        failed |= bool(
            subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode
        )
    sys.exit(failed)
