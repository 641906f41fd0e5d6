"""Tuning for a process that is the command's own, and so is never done in a host program."""

import atexit
import gc
import os


def tune() -> None:
    # Imports, and each poll of the log, make thousands of objects that a collection would search in vain.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads spin for a tenth of a second, at the start and after each product. This is 2**18 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def tune_for_services(services: tuple[str, ...]) -> None:
    """Before Arrow and NumPy are imported."""
    # Arrow's own allocator keeps a second heap beside the decoder's, and has its pages zeroed again after each run.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if (
        "evaluator" not in services
    ):  # the others multiply no matrices, and an idle pool spins as it starts
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
