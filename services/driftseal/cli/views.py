"""A check and a backtest, on the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftseal.checks.cause import Cause
from driftseal.cli.tables import console, new_table, plain_text
from driftseal.contracts.spelling import counted
from driftseal.report import Point, State
from driftseal.report.history import History
from driftseal.report.overview import Overview, place
from driftseal.report.timeline import thinned
from driftseal.report.words import STATES, examples_in_words

_COLOURS: dict[State, str] = {
    "clean": "green",
    "waiting": "dim",
    "unmeasured": "yellow",
    "drifting": "red",
}
_WORDS: dict[State, str] = {
    "clean": "ok",
    "waiting": "waiting",
    "unmeasured": "unknown",
    "drifting": "DRIFT",
}
_MARKS: dict[State, str] = {"clean": ".", "waiting": "_", "unmeasured": "?", "drifting": "#"}
_FEWEST_ROWS = 5
_MOST_ROWS = 15
_MOST_CAUSES = 3
_MOST_MARKS = 60  # in a timeline


def show_check(view: Overview, facts: Mapping[str, str], footnotes: Sequence[str]) -> None:
    """The worst features first. Clean ones only fill a short table."""
    out = console()
    _print_heading(out, view, facts)
    if view.causes:
        out.print(Text(), _causes(view.causes))
    notable = len(view.notable)
    row_count = min(_MOST_ROWS, max(_FEWEST_ROWS, notable))
    table = new_table("", "Feature", "Check", "Effect", "What changed")
    for line in view.lines[:row_count]:
        feature = line.feature
        verdict = "ordinary" if feature.within_ordinary else _WORDS[feature.state]
        table.add_row(
            plain_text(verdict, _COLOURS[feature.state]),
            plain_text(feature.name, "bold"),
            plain_text(line.place, "dim"),
            _effect(feature.effect),
            plain_text(feature.sentence),
        )

    hidden = Counter(line.feature.state for line in view.lines[row_count:])
    if hidden:
        counts = [f"{hidden[state]:,} {state}" for state in reversed(STATES) if hidden[state]]
        note = f"Not shown: {', '.join(counts)}. See them all with --html or --json."
        footnotes = [note, *footnotes]
    _print_body(out, table, footnotes)


def show_backtest(view: History, facts: Mapping[str, str], footnotes: Sequence[str]) -> None:
    """The alerts that would have woken someone, then standing drift, then a timeline a check."""
    out = console()
    _print_heading(out, view, facts)
    alerts = new_table("Alert", "When", "Severity", "What")
    for alert in view.waking_alerts[:_MOST_ROWS]:
        kind = plain_text(alert.kind, _COLOURS[alert.state])
        alerts.add_row(kind, plain_text(alert.at), alert.severity, plain_text(alert.placed_summary))
    drift = new_table("Standing drift", "Check", "When", "Windows", "Effect")
    for run in view.standing_drift[:_MOST_ROWS]:
        drift.add_row(
            plain_text(run.feature, "bold"),
            plain_text(run.place, "dim"),
            plain_text(run.span),
            f"{run.windows:7,}",
            _effect(run.effect),
        )
    for table in (alerts, drift):
        if table.row_count:
            out.print(Text(), table)

    hidden = len(view.waking_alerts) + len(view.standing_drift) - alerts.row_count - drift.row_count
    if hidden:
        footnotes = [f"Not shown: {counted(hidden, 'line')}. See --html or --json.", *footnotes]
    _print_body(out, _timelines(view), footnotes)


def _print_heading(out: Console, view: Overview | History, facts: Mapping[str, str]) -> None:
    out.print(plain_text(view.headline, f"bold {_COLOURS[view.state]}"))
    for remark in view.remarks:
        out.print(plain_text(remark))
    for name, value in facts.items():
        out.print(plain_text(f"{name}: {value}", "dim"))


def _print_body(out: Console, table: Table, footnotes: Sequence[str]) -> None:
    if table.row_count:
        out.print(Text(), table)
    if footnotes:
        out.print()
    for note in footnotes:
        out.print(plain_text(note, "dim"))


def _causes(causes: Sequence[Cause]) -> Table:
    has_impacts = causes[0].impact is not None
    table = new_table("Impact", "Cause") if has_impacts else new_table("Cause")
    for cause in causes[:_MOST_CAUSES]:
        text = plain_text(cause.summary())
        text.append(plain_text(f" {examples_in_words(cause)}".rstrip(), "dim"))
        table.add_row(*([_effect(cause.impact), text] if has_impacts else [text]))
    return table


def _timelines(view: History) -> Table:
    grid = Table.grid(padding=(0, 2))
    for (segment, check), points in list(view.points.items())[:_MOST_ROWS]:
        grid.add_row(plain_text(place(segment, check)), _timeline(points))
    legend = "   ".join(f"{_MARKS[state]} {state}" for state in STATES)
    grid.add_row("", plain_text(legend, "dim"))
    return grid


def _timeline(points: Sequence[Point]) -> Text:
    timeline = Text()
    for point in thinned(points, _MOST_MARKS):
        timeline.append(_MARKS[point.state], _COLOURS[point.state])
    return timeline


def _effect(effect: float | None) -> str:
    return "" if effect is None else f"{effect:6.2f}"
