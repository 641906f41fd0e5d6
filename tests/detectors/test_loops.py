"""Python and Numba run the same loops, so a result must not show which of them did."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

from driftseal.detectors import bins, bitsets, hashes, ks, loops, rank_correlation, ties, topk

RUN_A_LONG_LOOP = """
import numpy
from driftseal.detectors.ties import piles
assert len(piles(numpy.zeros(200_000), 2)) == 1
"""
REPORT_NUMBA_AT_EXIT = """
import atexit, sys
from driftseal.cli import main
atexit.register(lambda: print({"numba"} & sys.modules.keys(), file=sys.stderr))
main()
"""


@pytest.fixture
def both_ways(monkeypatch):
    def results(work):
        for steps in (math.inf, 0):
            monkeypatch.setattr(loops._budget, "steps", steps)
            yield np.asarray(work(), np.float64).tobytes()

    return results


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (2, 9), (40, 40), (1_000, 101), (300, 2_000)])
def test_rank_statistics_are_equal_to_the_bit(both_ways, n, m, decimals):
    random = np.random.default_rng(n)
    reference = np.sort(random.normal(0, size=n).round(decimals))
    live = np.sort(random.normal(0.1, size=m).round(decimals))

    def work():
        ranks = np.empty(m + 2, np.float32)
        values = np.append(live, [np.nan, np.inf])
        rank_correlation.coarse_ranks(values, rank_correlation.octiles(reference), ranks)
        return [*ks.ks_test(reference, live), *ties.piles(live, 2 + m // 50).ravel(), *ranks]

    interpreted, native = both_ways(work)
    assert interpreted == native


def test_top_k_features_are_equal_to_the_bit(both_ways):
    random = np.random.default_rng(0)
    positions = np.append(0, random.choice([0, 3, 5, 5, 5, 7], 500).cumsum())
    logprobs = np.log(random.random(positions[-1]) / 4)
    odd_values = [np.nan, -np.inf, np.inf, 1e-9, -9999, -800]
    logprobs[::37] = random.choice(odd_values, len(logprobs[::37]))
    responses = np.array([0, 0, 1, 2, 3, *range(10, 501, 10)])

    def work():
        tolerances = topk.Tolerances(0.5, 1e-6, 0, -9999)
        summary = topk.summarise(logprobs, positions, responses, 5, tolerances)
        return [
            *np.nan_to_num(summary.values, nan=-1).ravel(),
            *np.concatenate([*summary.positions.values()]),
        ]

    interpreted, native = both_ways(work)
    assert interpreted == native


@pytest.mark.parametrize("rows", [1, 64, 1_000])
def test_sets_bins_and_hashes_are_as_numpy_gives_them(both_ways, rows):
    random = np.random.default_rng(rows)
    some, others = random.random((2, 5, rows)) < 0.4
    values = random.normal(size=rows).round(1)
    cuts = np.array([-1.0, 0.0, 0.5])

    def work():
        shared = bitsets.count_shared(bitsets.pack(some), bitsets.pack(others))
        assert (shared == some.astype(int) @ others.T).all()
        assert (bins.cuts_below(values, cuts) == cuts.searchsorted(values)).all()
        mixed = np.ones(rows, np.uint64)
        hashes.mix_into(mixed, values.view(np.uint64))
        return mixed.view(np.uint32)

    interpreted, native = both_ways(work)
    assert interpreted == native


def test_a_tiny_check_loads_no_numba(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("x,y\n" + "".join(f"{at % 7}.5,{at % 3}\n" for at in range(200)))
    command = [sys.executable, "-c", REPORT_NUMBA_AT_EXIT, "check", file, file]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "set()\n")


def test_loops_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": f"{tmp_path}/file/cache",
    }
    subprocess.run([sys.executable, "-c", RUN_A_LONG_LOOP], env=os.environ | nowhere, check=True)


@pytest.mark.slow
def test_loops_compile_when_the_cache_is_damaged(tmp_path):
    command = [sys.executable, "-c", RUN_A_LONG_LOOP]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(command, env=environment, check=True)
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(b"")  # as after a power cut
    done = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    assert "damaged" in done.stderr
