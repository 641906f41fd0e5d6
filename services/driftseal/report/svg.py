"""SVG elements. Widths are percentages and heights are pixels, so a chart fits its box and its text keeps its size."""

from markupsafe import Markup, escape


def element(tag: str, kind: str, *content: str, **attributes: float | str) -> Markup:
    """`kind` is its classes, without their prefix. Text in `content` and `attributes` is escaped."""
    attributes["class"] = " ".join(f"ds-{name}" for name in kind.split())
    spelled = "".join(
        f' {name.replace("_", "-")}="{escape(value) if isinstance(value, str) else round(value, 2)}"'
        for name, value in attributes.items()
        if value != ""
    )
    return Markup(f"<{tag}{spelled}>{''.join(map(escape, content))}</{tag}>")


def figure(label: str, height: float, *content: Markup) -> Markup:
    return element(
        "svg", "chart", *content, width="100%", height=height, role="img", aria_label=label
    )


def tooltip(text: str) -> Markup:
    return element("title", "", text)


def across(share: float) -> str:
    return f"{100 * share:.5g}%"


def rule(kind: str, y: float) -> Markup:
    return element("line", kind, x1=0, x2="100%", y1=y, y2=y)


def caption(text: str, share: float, y: float, kind: str = "tick") -> Markup:
    """Centred on its place, but never past the chart's sides."""
    anchor = "start" if share < 0.08 else "end" if share > 0.92 else "middle"
    return element("text", kind, text, x=across(share), y=y, text_anchor=anchor)


def legend(y: float, *entries: tuple[str, str]) -> Markup:
    """Each entry is a mark's kind and its meaning."""
    keys, x = [], 0
    for kind, meaning in entries:
        keys.append(element("rect", kind, x=x + 1, y=y - 9, width=9, height=9, rx=2))
        keys.append(element("text", "tick", meaning, x=x + 15, y=y))
        x += 26 + 7 * len(meaning)
    return element("g", "", *keys)
