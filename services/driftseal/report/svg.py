"""SVG elements.

Widths are percentages and heights are pixels, so a chart fits its box and its text keeps its size.
"""

from collections.abc import Sequence

from markupsafe import Markup, escape


def element(tag: str, kind: str, *content: str, **attributes: float | str) -> Markup:
    """`kind` is its classes, without their prefix. Text is escaped.

    An underscore in an attribute's name stands for a hyphen.
    """
    attributes["class"] = " ".join(f"ds-{name}" for name in kind.split())
    opening = tag
    for name, value in attributes.items():
        if value != "":
            text = escape(value) if isinstance(value, str) else round(value, 2)
            opening += f' {name.replace("_", "-")}="{text}"'
    inside = "".join(map(escape, content))
    return Markup(f"<{opening}>{inside}</{tag}>")


def figure(label: str, height: float, *content: Markup, has_links: bool = False) -> Markup:
    """A whole chart. `label` describes it to a screen reader, which looks into no image."""
    role = "group" if has_links else "img"
    return element(
        "svg", "chart", *content, width="100%", height=height, role=role, aria_label=label
    )


def tooltip(text: str) -> Markup:
    return element("title", "", text)


def across(share: float) -> str:
    """A share of the chart's width, as a length."""
    return f"{100 * share:.5g}%"


def rule(kind: str, y: float) -> Markup:
    """A line across the whole chart."""
    return element("line", kind, x1=0, x2="100%", y1=y, y2=y)


def caption(text: str, share: float, y: float, kind: str = "tick") -> Markup:
    """Centred on its place, but never past the chart's sides."""
    if share < 0.08:
        anchor = "start"
    elif share > 0.92:
        anchor = "end"
    else:
        anchor = "middle"
    return element("text", kind, text, x=across(share), y=y, text_anchor=anchor)


def legend(y: float, *kinds: str, names: Sequence[str] = ()) -> Markup:
    """A swatch for each kind of mark, beside its name. By default that is the kind."""
    parts = []
    x = 0
    for kind, name in zip(kinds, names or kinds, strict=True):
        parts.append(element("rect", kind, x=x + 1, y=y - 9, width=9, height=9, rx=2))
        parts.append(element("text", "tick", name, x=x + 15, y=y))
        x += 26 + 7 * len(name)
    return element("g", "", *parts)
