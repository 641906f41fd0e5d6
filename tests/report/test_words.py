import numpy as np

import driftseal
from driftseal.contracts.spelling import percent
from driftseal.report import features, summary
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
