"""Tuning for the `driftseal` command's own process. A host program is never tuned.

NumPy and Arrow read these variables as they load, so this module must import neither.
"""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Collection

_M_TRIM_THRESHOLD = -1  # as malloc.h numbers them
_M_MMAP_THRESHOLD = -3
_LARGEST_KEPT_BUFFER = 32 * 2**20
_MOST_KEPT_BYTES = 128 * 2**20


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
        _keep_freed_memory()


def _keep_freed_memory() -> None:
    """By default glibc gives each large buffer back to the kernel, which zeroes it for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BUFFER)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
