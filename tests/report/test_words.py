import re

import numpy as np
import pytest

import driftseal
from driftseal.contracts.spelling import percent
from driftseal.report import features, summary
from driftseal.report.features import headline
from driftseal.report.overview import overview
from tests.support.samples import payments, policy


def told(live, name):
    result = driftseal.fit(payments(1_000), policy()).check(live).typed_results[1]
    return next(feature for feature in features(result) if feature.name == name)


def test_a_sentences_figures_are_the_datas():
    live = payments(1_000, 1, shift=1)
    words = told(live, "amount").sentence.split()
    assert words[3:5] == ["or", "more,"]
    assert words[0] == percent((live.amount >= float(words[2])).mean())
    assert words[-1] == percent((payments(1_000).amount >= float(words[2])).mean()) + "."


def test_new_gaps_are_named():
    live = payments(1_000, 1)
    live.loc[:399, "amount"] = np.nan
    feature = told(live, "amount")
    assert (feature.state, feature.sentence[:2], "missing" in feature.sentence) == (
        "drifting",
        "40",
        True,
    )


def test_a_result_without_a_verdict_never_reads_as_clean():
    report = driftseal.fit(payments(1_000), policy()).check(payments(5))
    assert summary(report.typed_results[1]) == "No verdict: the window has 5 of the 20 rows needed."
    assert overview(report.typed_results).headline == "No verdict"


def test_no_feature_reads_as_clean_on_too_few_rows():
    for reference, live in ((1_000, 3), (1_000, 15), (15, 1_000)):
        report = driftseal.fit(payments(reference), output="decision").check(payments(live, 1))
        assert overview(report.typed_results).headline == "No verdict on 3 of 3 features"


def test_a_segment_gets_a_line_only_where_it_differs_from_the_whole():
    baseline, live = driftseal.fit(payments(4_000), segments=["region"]), payments(2_000, 1)

    def drifting(table):
        return [
            line.segment
            for line in overview(baseline.check(table).typed_results).in_state("drifting")
        ]

    assert drifting(live.assign(amount=live.amount + 2)) == ["all"]
    assert drifting(live.assign(amount=live.amount + 2 * (live.region == "eu"))) == [
        "region=eu",
        "all",
    ]


def test_a_share_is_never_rounded_to_none_or_all():
    assert [percent(share) for share in (0, 1e-5, 0.074, 0.5, 0.99999, 1)] == [
        "0%",
        "<0.1%",
        "7.4%",
        "50%",
        ">99.9%",
        "100%",
    ]


def test_beside_a_finding_from_too_few_rows_no_feature_reads_as_clean():
    baseline = driftseal.fit(payments(20_000), output="decision")
    view = overview(baseline.check(payments(3, 1).assign(region="moon")).typed_results)
    told = {line.feature.name: line.feature for line in view.lines}
    assert told.pop("region").state == "drifting"
    assert {(feature.state, feature.sentence) for feature in told.values()} == {
        ("unmeasured", "Too few rows for a verdict.")
    }


def day(seed, level):
    """`load` follows the day's level, and `size` is steady."""
    random = np.random.default_rng(seed)
    return {"load": random.normal(level, 1, 400), "size": random.normal(size=400)}


def days(**roles):
    levels = np.random.default_rng(0).normal(0, 1, 40)
    return driftseal.fit([day(seed, level) for seed, level in enumerate(levels)], **roles)


def test_a_small_finding_does_not_hide_a_larger_ordinary_change():
    live = day(100, level=1.2)
    live["load"][:4] = 9_999
    result = days().check(live).typed_results[1]
    load = features(result)[0]
    assert (load.name, load.effect) == ("load", 0.01)
    assert load.sentence.startswith("1.0% of values are above the reference's range")
    assert re.search(r"Also, \d+% are .* or more, up from .* within the limits", load.sentence)
    assert headline(result).startswith("load is exactly 9999 in 1% of the 400 rows, up from 0%.")
    assert headline(result).endswith(load.sentence[load.sentence.index("Also") :])


@pytest.mark.parametrize(
    ("score", "words"), [("load", "outputs changed"), ("size", "inputs changed")]
)
def test_a_change_within_ordinary_variation_is_not_called_no_change(score, words):
    live = day(100, level=1.2)
    live["size"] += 1
    view = overview(days(score=score).check(live).typed_results)
    assert f"{words} too, but within the limits set from ordinary" in view.remarks[0]
    assert [line.feature.state for line in view.notable] == ["drifting", "clean"]
    assert view.notable[1].feature.within_ordinary
