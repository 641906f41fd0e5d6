"""A slice of the seeded simulation. `python -m tests.simulation` runs all of it."""

from collections import Counter

import pytest

from tests.simulation.history import History
from tests.simulation.model import Outcome, check_chain, check_counts
from tests.simulation.stage import Stage
from tests.simulation.trial import trial, unchained


def test_random_histories_agree_with_the_model():
    seen = sum(map(trial, range(200)), Counter())
    assert all(seen[what] for what in ("crashes", "deleted_records", "PROVEN", "INCOMPLETE"))
    assert seen["batched_rows"] > 1_000
    assert all(
        seen[f"{what}_judged"]
        for what in ("lost_rows", "bounds", "forwarded_rows", "late_rows", "terminations")
    )


def test_rows_tallied_as_open_and_then_deleted_do_not_stay_open():
    assert trial(7101)["deleted_records"]


@pytest.mark.parametrize("seed", [4])
def test_a_crash_before_or_after_any_one_write_changes_nothing(seed):
    history = History(seed)
    calm = Stage(history).run_calmly(records_per_checkpoint=15)
    assert calm.writes > 40
    for point in range(1, calm.writes + 1):
        stage = Stage(history)
        stage.crash_at = {point}
        outcome = Outcome(stage.run_calmly(records_per_checkpoint=15))
        check_chain(history, outcome)
        check_counts(history, outcome)
        assert (stage.crashes, unchained(outcome)) == (1, unchained(Outcome(calm)))
