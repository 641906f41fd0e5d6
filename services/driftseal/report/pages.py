"""Self-contained HTML: no script, and nothing fetched.

A fragment is the same page, for a notebook's cell.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftseal.contracts.spelling import counted
from driftseal.report import STYLESHEET, distribution, timeline
from driftseal.report.history import History
from driftseal.report.overview import Overview, place
from driftseal.report.words import examples_in_words


def check_page(
    overview: Overview,
    facts: Mapping[str, str],
    footnotes: Sequence[str] = (),
    fragment: bool = False,
) -> str:
    """The page of one window. `facts` go under its headline."""
    return _render("check.html", view=overview, facts=facts, footnotes=footnotes, fragment=fragment)


def backtest_page(
    history: History,
    facts: Mapping[str, str],
    footnotes: Sequence[str] = (),
    fragment: bool = False,
) -> str:
    """The page of a backtest. `facts` go under its headline."""
    return _render(
        "backtest.html", view=history, facts=facts, footnotes=footnotes, fragment=fragment
    )


def _render(template: str, **content: Any) -> str:
    return _templates().get_template(template).render(content)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    stylesheets = (STYLESHEET, STYLESHEET.with_name("page.css"))
    styles = "".join(path.read_text("utf-8") for path in stylesheets)
    templates.globals |= {
        "styles": Markup(styles),
        "distribution": distribution,
        "timeline": timeline,
        "place": place,
        "counted": counted,
        "examples_in_words": examples_in_words,
    }
    return templates
