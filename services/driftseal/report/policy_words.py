"""What a policy does, in sentences."""

from collections.abc import Iterator

from driftseal.checks.learning.subjects import not_collected
from driftseal.contracts.names import SUPPORTING_CHECKS
from driftseal.contracts.spelling import counted, listed, moment, percent
from driftseal.contracts.time import format_duration
from driftseal.policy import Policy
from driftseal.report.words import check_title
from driftseal.rows.layout import NOTHING

_NAMED_AT_MOST = 12
_TOLD_APART = {*SUPPORTING_CHECKS, "input", "output", "learning"}


def policy_in_words(policy: Policy) -> dict[str, str]:
    """By topic. The policy is one that can be published."""
    topics = {
        "Standing": _standing(policy),
        "Windows": _windows(policy),
        "Learning": _learning(policy),
        "Inputs": _inputs(policy),
        "Outputs": _outputs(policy),
        "Other checks": _other_checks(policy),
        "Sudden changes": _breaks(policy),
        "Segments": _segments(policy),
        "Coverage": _coverage(policy),
        "Cases": _cases(policy),
        "Labels": _labels(policy),
    }
    paragraphs = {topic: " ".join(sentences) for topic, sentences in topics.items()}
    return {topic: paragraph for topic, paragraph in paragraphs.items() if paragraph}


def grades_in_words(policy: Policy) -> str:
    """How its cases get their severity."""
    return " ".join(_grades(policy))


def _standing(policy: Policy) -> Iterator[str]:
    if policy.stopped:
        yield f"The monitor is {policy.stopped}: its traffic is counted, and not checked."
    if policy.expires:
        yield f"After {moment(policy.expires)}, no window is clean until a newer version comes."


def _windows(policy: Policy) -> Iterator[str]:
    _, rules = policy.require_publishable()
    length = format_duration(rules.length)
    if rules.clock == "run":
        when = f"at “{rules.cron}” ({rules.zone or 'UTC'})" if rules.cron else f"every {length}"
        yield f"Each run of the job is one window, and one is due {when}."
    else:
        clock = "the clock" if rules.clock == "wall" else "the rows' own times"
        yield f"A window lasts {length}, by {clock}."
    if rules.grace:
        yield f"It then waits {format_duration(rules.grace)} for rows."
    if rules.maximum_revisions:
        yield f"Late rows can amend it for {format_duration(rules.late_limit)}."
    if rules.clock != "event":
        yield f"A result that is {format_duration(rules.overdue_after)} overdue opens a case."


def _learning(policy: Policy) -> Iterator[str]:
    if policy.learning:
        subjects = listed(not_collected(policy.learning.layout(), NOTHING), _NAMED_AT_MOST)
        yield f"It stores {subjects} for {format_duration(policy.learning.period)}."
        yield "They are checked once a person accepts their baseline."


def _inputs(policy: Policy) -> Iterator[str]:
    section = policy.input
    if section is None:
        return
    if section.numeric_features:
        names = listed(section.numeric_features, _NAMED_AT_MOST)
        least = section.minimum_ks_distance
        floor = f", from a distance of {least:g}" if least else ""
        yield f"Numbers drift by the Kolmogorov-Smirnov test{floor}: {names}."
    if section.categorical_features:
        names = listed(section.categorical_features, _NAMED_AT_MOST)
        least = section.categorical_js_threshold
        yield f"Categories drift from a Jensen-Shannon distance of {least:g}: {names}."
    points = 100 * section.maximum_missing_rate_delta
    yield f"A share of missing values may move by {points:g} points."
    if section.overrides:
        yield f"These have their own thresholds: {listed(list(section.overrides), _NAMED_AT_MOST)}."
    if section.further_tests:
        yield "Stuck values, values out of range and changed correlations are found too."
    if section.calibration:
        yield "A change must also stand out from the baseline's own ordinary windows."
    yield f"A verdict needs {counted(section.minimum_live_rows, 'row')}."


def _outputs(policy: Policy) -> Iterator[str]:
    section = policy.output
    if section is None:
        return
    if section.maximum_js_distance is not None:
        yield f"Labels drift from a Jensen-Shannon distance of {section.maximum_js_distance:g}."
    if section.numbers:
        least = section.numbers.minimum_ks_distance
        watched = listed(section.numbers.watch)
        yield f"Drift in the {watched} is found from a Kolmogorov-Smirnov distance of {least:g}."
    if section.revisions:
        yield "Each other model revision in a window is compared with the stable one."
    yield f"A verdict needs {counted(section.minimum_live_count, 'row')}."


def _other_checks(policy: Policy) -> Iterator[str]:
    titles = [check_title(name) for name in policy.checks if name not in _TOLD_APART]
    if titles:
        yield f"{listed(titles, _NAMED_AT_MOST)}. The whole policy gives their thresholds."


def _breaks(policy: Policy) -> Iterator[str]:
    if policy.breaks:
        yield (
            f"A break is a move of more than {policy.breaks.margin:g} times the usual one, "
            f"against about the last {counted(policy.breaks.remembered_windows, 'window')}."
        )


def _segments(policy: Policy) -> Iterator[str]:
    for column, values in policy.segments.items():
        yield f"Each {column} is also checked on its own: {listed(values, _NAMED_AT_MOST)}."


def _coverage(policy: Policy) -> Iterator[str]:
    if policy.coverage:
        yield (
            f"A clean result needs {percent(policy.coverage.minimum_row_share)} of the rows, "
            f"and {percent(policy.coverage.minimum_producer_share)} of the producers."
        )
        if not policy.coverage.accept_unattested:
            yield "Rows must be numbered, so that a loss can be seen."


def _cases(policy: Policy) -> Iterator[str]:
    if policy.alarm:
        every = format_duration(policy.alarm.false_case_every)
        clean = counted(policy.alarm.clean_windows_to_recover, "clean window")
        yield f"A finding with an effect of {policy.alarm.severe_effect:g} opens a case at once."
        yield f"Milder ones must persist, so that chance opens at most one case in {every}."
        if policy.breaks:
            yield "A break need not persist, and alerts at once."
        yield f"A case recovers after {clean}."
    yield from _grades(policy)


def _grades(policy: Policy) -> Iterator[str]:
    grades = policy.severity
    if grades is None:
        return
    yield (
        f"A case is medium from an effect of {grades.medium:g}, high from {grades.high:g} "
        f"and critical from {grades.critical:g}."
    )
    if policy.breaks:
        yield "A break is at least medium, and slow drift of the inputs alone stays low."
        yield (
            "Where its impact on the outputs is known, that grades a break, "
            "and drift of the inputs with which the outputs move."
        )


def _labels(policy: Policy) -> Iterator[str]:
    if policy.labels:
        pairs = [f"{key} = {value}" for key, value in policy.labels.items()]
        yield f"Its alerts are routed by {listed(pairs, _NAMED_AT_MOST)}."
