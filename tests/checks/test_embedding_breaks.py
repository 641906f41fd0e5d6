"""Sudden changes in embeddings, through `backtest`."""

import numpy as np
import pytest

import driftseal
from tests.checks.test_new_traffic import DIMENSIONS, requests

ROWS, REFERENCE_WINDOWS, WINDOWS, BROKEN_WINDOW = 150, 6, 12, 10
ROTATION = np.linalg.qr(np.random.default_rng(2).normal(size=(DIMENSIONS, DIMENSIONS)))[0]
DISTANCE = "distance from the baseline"


def new_topic(vectors):
    """It lies apart from the known ones. In so small a window, a nearby topic is only drift."""
    random = np.random.default_rng(8)
    centre = random.normal(size=DIMENSIONS)
    vectors[: ROWS // 10] = random.normal(centre, 0.7, (ROWS // 10, DIMENSIONS))
    return vectors


def zeros(vectors):
    vectors[: ROWS // 5] = 0
    return vectors


def history(change, seed=0):
    windows = np.split(requests(WINDOWS * ROWS, seed)["embedding"], WINDOWS)
    windows[BROKEN_WINDOW] = change(windows[BROKEN_WINDOW])
    return np.vstack(windows)


def break_alerts(table, **columns):
    step = np.timedelta64(3_600 // ROWS, "s")
    times = np.datetime64("2026-03-02") + np.arange(WINDOWS * ROWS) * step
    past = driftseal.backtest(
        table | {"ts": times},
        time="ts",
        window="1h",
        reference_windows=REFERENCE_WINDOWS,
        **columns,
    )
    alerts = [alert for alert in past.alerts if alert["kind"] == "break"]
    broken = past.windows[BROKEN_WINDOW - REFERENCE_WINDOWS]["first"]
    assert all(alert["at"] == broken for alert in alerts)
    return alerts


@pytest.mark.parametrize(
    ("change", "feature"),
    [
        (new_topic, "novelty"),
        (lambda vectors: vectors @ ROTATION, DISTANCE),
        (lambda vectors: vectors * 2, "relative length"),
        (zeros, DISTANCE),
    ],
    ids=["new topic", "rotated", "scaled", "zero"],
)
def test_a_sudden_change_is_a_break(change, feature):
    [alert] = break_alerts({"v": history(change)}, embedding="v")
    assert f"embedding: {feature}" in alert["features"]


def test_steady_traffic_has_no_break():
    assert not break_alerts({"v": history(lambda vectors: vectors)}, embedding="v")


def test_a_named_embedding_breaks_under_its_name():
    table = {"query": history(lambda vectors: vectors), "answer": history(new_topic, seed=1)}
    [alert] = break_alerts(table, embedding="query", output_embedding="answer")
    assert {feature.split(":")[0] for feature in alert["features"]} == {"answer"}


def test_a_break_is_told_by_the_traffic_that_is_new():
    def many_of_a_new_topic(vectors):
        random = np.random.default_rng(8)
        centre = random.normal(size=DIMENSIONS)
        vectors[: ROWS // 3] = random.normal(centre, 0.7, (ROWS // 3, DIMENSIONS))
        return vectors

    [alert] = break_alerts({"v": history(many_of_a_new_topic)}, embedding="v")
    assert "requests are of kinds that are new" in alert["summary"]
