"""The sections that say how a monitor runs: windows, alarms and severity."""

from typing import Any

from driftseal.checks.draft import Draft


def window(draft: Draft, length: tuple[str, str], clock: str) -> dict[str, Any]:
    return draft.section(
        "window",
        length=length,
        clock=(clock, "As asked." if clock == "event" else "Live traffic is the usual case."),
        grace=("30s", "Longer than a producer holds a batch."),
        producer_timeout=("2m", "Several heartbeats, so that a pause is not taken for a crash."),
        late_limit=("1h", "Covers a restart or a short outage."),
        maximum_revisions=(5, "Bounds the work that late rows can cause."),
        maximum_future=("5m", "More than ordinary clock skew."),
        overdue_after=("5m", "More than the producer timeout and a restart."),
    )


def alarm(draft: Draft, alpha: float) -> dict[str, Any]:
    return draft.section(
        "alarm",
        false_case_every=("30d", "About one a month."),
        window_alpha=(alpha, "The alpha that the checks share."),
        severe_effect=(0.2, "Half a standard deviation, or a fifth of the rows."),
        clean_windows_to_recover=(2, "So that drift near a limit does not come and go."),
    )


def severity(draft: Draft) -> dict[str, Any]:
    return draft.section(
        "severity",
        medium=(0.1, "Twice the floor of a finding."),
        high=(0.25, "A quarter of the rows have moved."),
        critical=(0.5, "Most of the rows have moved."),
        unmeasured=("medium", "Not knowing needs a look, but seldom at night."),
    )
