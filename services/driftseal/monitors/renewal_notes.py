"""What a person should know before they publish a renewed policy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.names import MISSING
from driftseal.contracts.spelling import category, counted, listed, number, percent
from driftseal.contracts.windows import WindowId
from driftseal.monitors.comparison_notes import comparison_notes
from driftseal.monitors.differences import changed_keys
from driftseal.monitors.renewal import Renewal
from driftseal.monitors.stored_reference import dimensions_by_embedding
from driftseal.monitors.window_choice import ChosenWindows, time_format
from driftseal.offline.column_notes import footnotes
from driftseal.rows import layout

_NAMED_AT_MOST = 5


def renewal_notes(renewal: Renewal, saved_as: Path) -> list[str]:
    """Lines to print. `saved_as` is the file that holds the new reference."""
    return [f"Saved {_extent(renewal)}, as {saved_as}.", *_findings(renewal)]


def proposal_notes(renewal: Renewal) -> list[str]:
    return [f"The proposed baseline has {_extent(renewal)}.", *_findings(renewal)]


def _extent(renewal: Renewal) -> str:
    windows = renewal.chosen.windows
    size = f"{counted(len(renewal.reference), 'row')} of {counted(len(windows), 'verified window')}"
    form = time_format(*windows)
    return f"{size}, {windows[0].start:{form}} to {windows[-1].end:{form}} UTC"


def _findings(renewal: Renewal) -> Iterator[str]:
    yield from _left_out(renewal.chosen)
    yield from footnotes(renewal.suggestion)
    if renewal.published.learning:
        yield "What was learned:"
        yield from (f"  {line}" for line in _learned(renewal))
    if renewal.comparison:
        yield "The new baseline against the published one:"
        yield f"  {_sizes(renewal)}"
        yield from (f"  {line}" for line in comparison_notes(renewal))
        yield "Changes to the published policy:"
        changes = changed_keys(renewal.published, renewal.suggestion.policy)
        yield from (f"  {line}" for line in changes)


def _sizes(renewal: Renewal) -> str:
    """A change of volume becomes normal too, and no feature shows it."""
    old = renewal.old_reference
    rows = len(renewal.reference)
    mean = rows // len(renewal.chosen.windows)
    sizes = f"{rows:,} rows replace {len(old):,}. A window has {mean:,}"
    if layout.REFERENCE_WINDOW not in old.column_names:
        return f"{sizes} on average."
    old_windows = len(old[layout.REFERENCE_WINDOW].unique())
    return f"{sizes} on average, and had {len(old) // old_windows:,}."


def _learned(renewal: Renewal) -> Iterator[str]:
    """Each column that the published baseline lacks."""
    known = renewal.published.checked_layout
    columns = renewal.suggestion.policy.columns
    passed_over = {*known.numeric, *known.categorical, columns.time, columns.id, columns.trace_id}
    if known.output:
        passed_over |= {columns.output, columns.score}
    for name, column in zip(renewal.reference.column_names, renewal.reference.columns, strict=True):
        if name in passed_over:
            continue
        if column.type == pa.float64():
            yield f"{name}: {_numbers_in_words(column)}."
        elif column.type == pa.string():
            yield f"{name}: {_categories_in_words(column)}."
    yield from _learned_vectors(renewal)


def _learned_vectors(renewal: Renewal) -> Iterator[str]:
    policy = renewal.suggestion.policy
    known = renewal.published.checked_layout
    sizes = dimensions_by_embedding(policy)
    if policy.embedding and policy.columns.embedding and not known.embedding:
        sizes[policy.columns.embedding] = policy.embedding.dimensions
    for name, dimensions in sizes.items():
        if name not in known.embeddings:
            yield f"{name}: vectors of {dimensions:,} numbers."


def _numbers_in_words(column: pa.ChunkedArray) -> str:
    values = column.filter(pc.is_finite(column)).to_numpy()
    if not len(values):
        return "no usable value"
    low, median, high = map(number, np.quantile(values, [0.01, 0.5, 0.99]))
    words = f"median {median}, with 98% from {low} to {high}"
    if len(values) < len(column):
        words += f"; {percent(1 - len(values) / len(column))} missing or invalid"
    return words


def _categories_in_words(column: pa.ChunkedArray) -> str:
    counts = Counter(column.fill_null(MISSING).to_pylist()).most_common()
    shares = [f"{category(value)} {percent(count / len(column))}" for value, count in counts]
    return listed(shares, _NAMED_AT_MOST)


def _left_out(chosen: ChosenWindows) -> Iterator[str]:
    if chosen.partial:
        yield f"Left out the first window, which may be partial: {_starts(chosen.partial)} UTC."
    for features, windows in _by_cause(chosen.lacking).items():
        yield (
            f"Left out {counted(len(windows), 'window')} without {features}, which an earlier "
            f"version of the policy did not collect: {_starts(windows)} UTC."
        )
    used = set(chosen.windows)
    for features, windows in _by_cause(chosen.ended).items():
        drift = f"of an incident in {features} that has ended"
        kept = [window for window in windows if window in used]
        if kept:
            yield f"It has {counted(len(kept), 'window')} {drift}: {_starts(kept)} UTC."
        else:
            yield (
                f"Left out {counted(len(windows), 'window')} {drift}: {_starts(windows)} UTC. "
                "If those are normal too, choose them with --since."
            )
    if chosen.surplus:
        yield f"Left out {counted(chosen.surplus, 'window')}, evenly, to keep the baseline in size."
    for feature, windows in _by_cause(chosen.disagreeing).items():
        yield (
            f"Left out {counted(len(windows), 'window')} in which {feature} disagrees with the "
            f"rest: {_starts(windows)} UTC. If those are the new normal, choose them with --since."
        )


def _by_cause(causes: Mapping[WindowId, str]) -> dict[str, list[WindowId]]:
    windows = defaultdict(list)
    for window, cause in causes.items():
        windows[cause].append(window)
    return windows


def _starts(windows: Sequence[WindowId]) -> str:
    form = time_format(*windows)
    return listed([window.start.strftime(form) for window in windows], _NAMED_AT_MOST)
