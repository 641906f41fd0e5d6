"""`python -m tests.fuzz.guided [SECONDS]` lets libFuzzer steer by the native decoder's branches.

The first run installs Atheris into the tests' cache, and builds the installed version of pyruhvro
there from its source, with coverage counters and Rust's debug assertions. That needs cargo.
An input that fails is saved there too.
"""

import ctypes
import os
import random
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.machine import CACHE

FOLDER = CACHE / f"fuzz-{sys.implementation.cache_tag}-pyruhvro-{version('pyruhvro')}"
_COVERAGE = ["level=3", "inline-8bit-counters", "pc-table"]
_SEEDS_PER_KIND = 30


def build():
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    flags = [
        "-Cpasses=sancov-module",
        *(f"-Cllvm-args=-sanitizer-coverage-{flag}" for flag in _COVERAGE),
    ]
    options = {
        "RUSTFLAGS": " ".join(flags),
        # With a target, the flags spare build scripts, which have no fuzzer to link to.
        "CARGO_BUILD_TARGET": host,
        "CARGO_PROFILE_DEV_OVERFLOW_CHECKS": "false",  # as in the wheel that is shipped
        "CARGO_PROFILE_DEV_DEBUG": "0",
        "MATURIN_PEP517_ARGS": "--profile dev",
    }
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-cache-dir",
        "--target",
        FOLDER,
    ]
    wanted = ["--no-binary", "pyruhvro", f"pyruhvro=={version('pyruhvro')}", "atheris==3.0.0"]
    subprocess.run([*install, *wanted], env=os.environ | options, check=True)


def main(seconds):
    if not (FOLDER / "pyruhvro").exists():
        build()
    sys.path.insert(0, str(FOLDER))
    # Each needs the one before: the mutator's hook, libFuzzer, and then the decoder.
    for library in ("atheris/custom_mutator.*.so", "ubsan_with_fuzzer.so"):
        ctypes.CDLL(str(next(FOLDER.glob(library))), ctypes.RTLD_GLOBAL)
    import atheris

    from driftseal.contracts.avro import ACTIVATION, ENVELOPE, HEADER_BYTES, HEARTBEAT
    from tests.fuzz.oracle import decode_and_compare, schema_of
    from tests.fuzz.records import damaged, value_of

    kinds = [ENVELOPE, HEARTBEAT, ACTIVATION]

    def one(data):
        """The first byte chooses the schema."""
        kind = kinds[data[0] % len(kinds) if data else 0]
        decode_and_compare(kind, [kind.header + data[1:]])

    def mutate(data, most, seed):
        """libFuzzer knows nothing of varints, so half of the changes are ours."""
        draw = random.Random(seed)
        if seed % 2 == 0:
            return atheris.Mutate(data, most)
        changed = data[:1] + damaged(data[1:], data[1:], draw)
        return changed[:most]

    corpus = Path(tempfile.mkdtemp(prefix="corpus-", dir=FOLDER))
    draw = random.Random(0)
    for number in range(_SEEDS_PER_KIND * len(kinds)):
        kind = kinds[number % len(kinds)]
        (corpus / str(number)).write_bytes(
            bytes([number]) + kind.encode(value_of(schema_of(kind), draw))[HEADER_BYTES:]
        )
    caps = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024", "-max_len=8192"]
    options = [f"-artifact_prefix={FOLDER}/", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *caps, *options], one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(max(1, int(sys.argv[1])) if sys.argv[1:] else 300)
