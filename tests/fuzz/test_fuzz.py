import json
import subprocess
import sys

import pytest

from driftseal.contracts.avro import ENVELOPE
from tests.support.machine import ROOT
from tests.support.samples import envelope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it caps its memory through /proc")


def figures_of(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments], cwd=ROOT))


def test_the_decoders_survive_damage_and_agree_with_fastavro():
    figures = figures_of("-m", "tests.fuzz", "100")
    assert figures["refused"] > 500
    assert figures["same_as_fastavro"] > 2_000
    assert figures["windows_sealed"]


def test_hostile_runs_stay_under_the_caps():
    assert len(figures_of("-m", "tests.fuzz.hostile", "1000")["cpu_seconds"]) > 20


def test_good_records_between_bad_ones_do_not_each_keep_a_batch():
    program = """
from tests.fuzz.hostile import ENVELOPE, peak_megabytes, runs
values = next(values for name, values, _ in runs(10_000) if name == "cut short, 1 in 2")
ENVELOPE.decode_batch(values[:2])
before = peak_megabytes()
ENVELOPE.decode_batch(values)
print(peak_megabytes() - before)
"""
    assert figures_of("-c", program) < 50


def test_bad_records_are_found_in_each_part_of_a_long_batch():
    bad = [0, 4_999, 5_000, 5_001, 10_000]
    batch, undecodable = ENVELOPE.decode_batch(
        [envelope(at) + b"\0" * (at in bad) for at in range(10_001)]
    )
    assert undecodable == bad
    assert batch["id"].to_pylist() == [str(at) for at in range(10_001) if at not in bad]
