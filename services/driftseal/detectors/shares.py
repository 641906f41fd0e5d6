"""Whether a share has changed by more than chance: the G-test of a two-by-two table."""

import math


def rise_p_value(reference: float, reference_rows: int, live: float, live_rows: int) -> float:
    """One-sided. `reference` and `live` count the rows of each side that have the property."""
    if not reference:  # a bound on the probability that all such rows fall in the live sample
        return float((live_rows / (reference_rows + live_rows)) ** live)
    # A continuity correction, which keeps the test valid for small counts.
    reference = reference + 0.5
    live = live - 0.5
    if live * reference_rows <= reference * live_rows:
        return 1.0
    pooled = (reference + live) / (reference_rows + live_rows)
    cells = (
        (reference, reference_rows * pooled),
        (live, live_rows * pooled),
        (reference_rows - reference, reference_rows * (1 - pooled)),
        (live_rows - live, live_rows * (1 - pooled)),
    )
    half_deviance = sum(seen * math.log(seen / expected) for seen, expected in cells)
    return math.erfc(math.sqrt(max(0.0, half_deviance))) / 2


def change_p_value(reference: float, reference_rows: int, live: float, live_rows: int) -> float:
    """As `rise_p_value`, but two-sided."""
    rise = rise_p_value(reference, reference_rows, live, live_rows)
    fall = rise_p_value(live, live_rows, reference, reference_rows)
    return min(1.0, 2 * rise, 2 * fall)
