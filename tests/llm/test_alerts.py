"""What an LLM route's history alerts on."""

import numpy as np
import pyarrow as pa
import pytest

from driftseal import backtest, fit, read_llm
from tests.support.calls import Call, anthropic_message, calls, openai_chat
from tests.support.llm import DECLARED, REQUEST, chats
from tests.support.samples import HOUR, START

pytestmark = pytest.mark.slow

ORDINARY_HOURS = 30


def answers(hour, count=150, request=None, **changes):
    return timed(hour, read_llm(map(anthropic_message, calls(count, hour, **changes)), request))


def with_logprobs(hour, count=80, confidence=1.0, model="helper", **settings):
    responses = chats(count, hour, confidence, model=model)
    return timed(hour, read_llm(responses, REQUEST | settings, **DECLARED))


def timed(hour, table):
    times = START + hour * HOUR + np.linspace(0, HOUR - 1, len(table)).astype(int)
    return table.append_column("time", pa.array(times, pa.timestamp("us", "UTC")))


def alerts(make, later, without=None):
    """Of the ordinary hours that follow the baseline, and then of the `later` tables."""
    reference = pa.concat_tables(map(make, range(ORDINARY_HOURS - 3)))
    policy = fit(reference, time="time", window="1h").policy
    if without:
        policy = policy.model_copy(update={without: None})
    ordinary = map(make, range(ORDINARY_HOURS - 3, ORDINARY_HOURS))
    return backtest(pa.concat_tables([*ordinary, *later]), policy, reference=reference).alerts


@pytest.mark.parametrize(
    ("make", "changes", "feature"),
    [(answers, {"refusal": 0.4}, "refusal"), (with_logprobs, {"confidence": 0.4}, "topk_mass")],
)
def test_a_sudden_change_is_a_break(make, changes, feature):
    found = alerts(make, [make(ORDINARY_HOURS, **changes)])
    assert [alert["kind"] for alert in found] == ["break"]
    assert feature in found[0]["features"]


def test_a_break_names_an_outcome_that_the_baseline_never_had():
    def whole_answers(hour):
        return answers(hour, cut_off=0)

    (alert,) = alerts(whole_answers, [answers(ORDINARY_HOURS, cut_off=0.3)])
    assert (alert["kind"], "cut_off" in alert["summary"]) == ("break", True)


@pytest.mark.parametrize("without", [None, "breaks"])
@pytest.mark.parametrize("responses", [80, 2])
def test_a_case_that_stray_settings_hold_open_hides_no_other_model(without, responses):
    hotter = [with_logprobs(ORDINARY_HOURS + at, temperature=1.5) for at in range(3)]
    swapped = with_logprobs(ORDINARY_HOURS + 3, responses, 0.4, "cheap-v0", temperature=1.5)
    found = alerts(with_logprobs, [*hotter, swapped], without)
    assert any("stray_settings" in alert["features"] for alert in found)
    (named,) = [alert for alert in found if "cheap-v0" in alert["summary"]]
    assert named["severity"] in ("high", "critical")
    assert "model:cheap-v0" in named["features"]


def test_refusals_are_told_as_behaviour_and_not_as_a_label():
    declined = [Call(outcome) for outcome in ("refusal", "filtered") * 25]
    responses = read_llm(map(openai_chat, calls(100, ORDINARY_HOURS) + declined))
    (alert,) = alerts(answers, [timed(ORDINARY_HOURS, responses)], without="breaks")
    assert "refusal" in alert["features"]
