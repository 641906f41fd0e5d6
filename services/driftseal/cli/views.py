"""A check and a backtest, in the terminal."""

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftseal.cli.output import console, new_table
from driftseal.contracts.spelling import counted, printable
from driftseal.report import Point, State
from driftseal.report.history import History
from driftseal.report.overview import Overview, place
from driftseal.report.timeline import thinned
from driftseal.report.words import STATES

_COLOURS: dict[State, str] = {"clean": "green", "unmeasured": "yellow", "drifting": "red"}
_WORDS: dict[State, str] = {"clean": "ok", "unmeasured": "unknown", "drifting": "DRIFT"}
_MARKS: dict[State, str] = {"clean": ".", "unmeasured": "?", "drifting": "#"}
_MOST_ROWS, _FEWEST_ROWS, _MOST_MARKS = 15, 5, 60


def show_check(view: Overview, facts: Mapping[str, str], footnotes: Sequence[str]) -> None:
    out = _begin(view, facts)
    shown = view.lines[
        : min(_MOST_ROWS, max(_FEWEST_ROWS, len(view.in_state("drifting", "unmeasured"))))
    ]
    table = new_table("", "Feature", "Check", "Effect", "What changed")
    for line in shown:
        feature = line.feature
        cells = (
            _text(feature.name, "bold"),
            _text(line.place, "dim"),
            _effect(feature.effect),
            _text(feature.sentence),
        )
        table.add_row(_text(_WORDS[feature.state], _COLOURS[feature.state]), *cells)
    rest = [line.feature.state for line in view.lines[len(shown) :]]
    more = ", ".join(
        f"{rest.count(state):,} {state}" for state in reversed(STATES) if state in rest
    )
    _end(
        out,
        table,
        [
            *([f"Not shown: {more}. See them all with --html or --json."] if more else []),
            *footnotes,
        ],
    )


def show_backtest(view: History, facts: Mapping[str, str], footnotes: Sequence[str]) -> None:
    out = _begin(view, facts)
    strips = Table.grid(padding=(0, 2))
    for key, points in list(view.points.items())[:_MOST_ROWS]:
        strips.add_row(_text(place(*key)), _strip(points))
    strips.add_row("", _text("   ".join(f"{_MARKS[state]} {state}" for state in STATES), "dim"))
    out.print(Text(), strips)
    table = new_table("Case", "When", "Windows", "Effect", "What")
    for case in view.worst_first[:_MOST_ROWS]:
        when = case.span if case.recovered else f"{case.span}, still open"
        name = _text(case.place, _COLOURS[case.state])
        table.add_row(
            name, _text(when), f"{case.windows:7,}", _effect(case.effect), _text(case.summary)
        )
    more = len(view.cases) - table.row_count
    _end(
        out,
        table,
        [
            *([f"Not shown: {counted(more, 'case')}. See --html or --json."] if more else []),
            *footnotes,
        ],
    )


def _begin(view: Overview | History, facts: Mapping[str, str]) -> Console:
    out = console()
    out.print(_text(view.headline, f"bold {_COLOURS[view.state]}"))
    for remark in view.remarks:
        out.print(_text(remark))
    for name, value in facts.items():
        out.print(_text(f"{name}: {value}", "dim"))
    return out


def _end(out: Console, table: Table, footnotes: Sequence[str]) -> None:
    if table.row_count:
        out.print(Text(), table)
    if footnotes:
        out.print(Text(), *(_text(note, "dim") for note in footnotes), sep="\n")


def _strip(points: Sequence[Point]) -> Text:
    return Text.assemble(
        *((_MARKS[point.state], _COLOURS[point.state]) for point in thinned(points, _MOST_MARKS))
    )


def _effect(effect: float | None) -> str:
    return "" if effect is None else f"{effect:6.2f}"


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
