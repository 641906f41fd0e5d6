"""Limits that a process sets on itself, so that a runaway allocation or a hang ends it."""

import resource
import signal
from pathlib import Path

SPARE_BYTES = 2**30


def cap_memory():
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)


def cap_time(cpu_seconds):
    """From now. Zero lifts the cap."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


def peak_megabytes():
    """Unlike getrusage's figure, this does not start from the parent's."""
    [peak] = (
        line
        for line in Path("/proc/self/status").read_text().splitlines()
        if line.startswith("VmHWM")
    )
    return int(peak.split()[1]) // 1_024
