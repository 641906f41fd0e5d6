"""`make bench`: the speed benchmarks, one after another. Name some to run only those."""

import subprocess
import sys

SPEED = """
    detectors topk commands judging producer assembler batch_records latency intake evaluator
    large_windows slow_store gateway otlp apply pages storage retention breadth
"""

if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:] or SPEED.split():
        print(f"{name}:", flush=True)
        failed |= bool(
            subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode
        )
    sys.exit(failed)
