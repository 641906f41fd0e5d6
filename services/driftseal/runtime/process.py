"""Tuning for the `driftseal` command's own process. A host program is never tuned.

NumPy and Arrow read these variables as they load, so this module must import neither.
"""

import atexit
import gc
import os
from collections.abc import Collection


def tune() -> None:
    """For every command."""
    # Imports and polls of the log make thousands of objects, and hardly any garbage cycles.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # By default OpenBLAS's idle threads spin for 0.1 s after each product. This is 2**18 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def tune_for_services(services: Collection[str]) -> None:
    """For a process that will run these services."""
    # Arrow's own allocator keeps a second heap beside the decoder's, and zeroes its pages often.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Only the evaluator multiplies matrices, and an idle thread pool spins as it starts.
    if "evaluator" not in services:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
