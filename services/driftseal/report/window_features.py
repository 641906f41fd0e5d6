"""The features that a page shows of one result, each with a chart if the window has one."""

from collections.abc import Sequence
from dataclasses import replace

from driftseal.checks.result import Result
from driftseal.contracts.names import BREAKS
from driftseal.report.features import FeatureReport, features


def charted_features(result: Result, window: Sequence[Result]) -> list[FeatureReport]:
    """A break has no chart of its own, so it takes that of the check that watches its feature.

    That chart is against the reference. Its sentence takes the place of one that a cause has said.
    """
    own = features(result)
    if result.check != BREAKS:
        return own
    others = [each for each in window if each.segment == result.segment and each is not result]
    charted = {each.name: each for other in others for each in features(other) if each.chart}
    said = " ".join(cause.summary() for cause in result.causes)
    shown = []
    for feature in own:
        sentence = "" if feature.sentence in said else feature.sentence
        other = charted.get(feature.name)
        if other is None:
            shown.append(replace(feature, sentence=sentence))
            continue
        sentence = f"{sentence} Against the reference, in all rows: {other.sentence}".strip()
        shown.append(replace(feature, sentence=sentence, chart=other.chart, gap=other.gap))
    return shown
