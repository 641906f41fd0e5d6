from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import ABSTAINED, FAILED, MISSING, OTHER
from driftseal.rows import layout
from driftseal.workbench.suggest import features
from driftseal.workbench.suggest.draft import Draft, share_of
from driftseal.workbench.suggest.vocabulary import seen_values

_NUMBERS = {layout.SCORE: "score", layout.PROBABILITIES: "confidence"}


def suggest(draft: Draft) -> dict[str, Any]:
    present = draft.rows.schema.names
    watch, labelled = [name for place, name in _NUMBERS.items() if place in present], layout.LABEL in present

    def alpha(outputs: int) -> tuple[float, str]:
        count = len(watch) + labelled
        share = share_of(draft.alpha, features.MAIN_SHARE * outputs / count)
        return share, f"Half of this check's share of the window's alpha, for {outputs} of {count} outputs."

    section = draft.section(
        "output",
        policy_version=("1", "The first."),
        minimum_reference_count=features.MINIMUM_REFERENCE,
        minimum_live_count=features.MINIMUM_LIVE,
    )
    if labelled:
        if draft.rows[layout.LABEL].null_count == len(draft.rows):
            raise BadInput("the reference's output column has no values")
        labels = [*seen_values(draft.rows[layout.LABEL]), ABSTAINED, FAILED, MISSING, OTHER]
        section |= draft.section(
            "output",
            labels=(labels, "The labels in the reference."),
            maximum_js_distance=features.JS_FLOOR,
            alpha=alpha(1),
            maximum_other_rate=features.OTHER_FLOOR,
            ignore_spelling=features.SPELLING,
        )
    if watch:
        section["numbers"] = draft.section(
            "output.numbers",
            watch=(watch, "What the reference has."),
            alpha=alpha(len(watch)),
            minimum_ks_distance=features.KS_FLOOR,
            minimum_observed_values=features.MINIMUM_OBSERVED,
            maximum_missing_rate_delta=features.GAP_FLOOR,
            value_tolerance=features.TOLERANCE,
        )
    return section | features.further_tests(draft, "output")
