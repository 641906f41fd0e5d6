"""`policy init`: a policy file, and the reference that it names."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted, listed
from driftseal.files.reference import read_reference
from driftseal.infra.evidence import Archive
from driftseal.monitors.renewal import Renewal, renew
from driftseal.offline.column_notes import footnotes
from driftseal.offline.progress import working
from driftseal.offline.sources import read_source, write_file
from driftseal.policy.file import render_policy
from driftseal.report import features
from driftseal.rows.parquet import to_parquet
from driftseal.rows.times import as_times
from driftseal.suggest import Options, Suggestion, suggest

_COMPARED = {
    "drifting": "changed",
    "clean": "shows no change",
    "unmeasured": "could not be compared",
}


@dataclass(frozen=True)
class PolicyDraft:
    suggestion: Suggestion
    reference: Sequence[Path]
    notes: list[str]

    def write(self, target: Path) -> None:
        named = [
            os.path.relpath(path.resolve(), target.resolve().parent) for path in self.reference
        ]
        text = render_policy(self.suggestion.policy, named, self.suggestion.reasons)
        write_file(target, text.encode(), tuple(self.reference))


def from_files(
    target: Path,
    monitor: str,
    files: Sequence[Path],
    segments: Sequence[str],
    exclude: Sequence[str],
    window: str | None,
    clock: str | None,
    alpha: float | None,
    cycle: str | None,
    extractor: str | None,
    zone: str | None,
    **columns: str | None,
) -> PolicyDraft:
    first = read_source(files[0], extractor)
    frames = read_reference(
        [first, *(read_source(path, extractor, like=first) for path in files[1:])]
    )
    with working("Suggesting a policy"):
        suggestion = suggest(
            frames,
            Options(
                monitor,
                window,
                clock or "wall",
                segments,
                exclude,
                alpha,
                columns,
                cycle,
                zone=zone,
            ),
        )
    if extractor:  # so that publishing need not embed them again
        files = [
            _save(target, pa.table({name: frame.column(name) for name in frame.names}))
            for frame in frames
        ]
    return PolicyDraft(suggestion, files, footnotes(suggestion))


def from_windows(
    target: Path,
    monitor: str,
    since: str | None,
    until: str | None,
    alpha: float | None,
    cycle: str | None,
) -> PolicyDraft:
    renewal = renew(
        Archive.open(Settings.load()), monitor, _moment(since), _moment(until), alpha, cycle
    )
    file, windows = (
        _save(target, renewal.reference),
        [manifest.window for manifest in renewal.windows],
    )
    size = f"{counted(len(renewal.reference), 'row')} of {counted(len(windows), 'verified window')}"
    notes = [
        f"Saved {size}, {windows[0].start:%Y-%m-%d %H:%M} to {windows[-1].end:%Y-%m-%d %H:%M} UTC, as {file}.",
        *_left_out(renewal),
        *footnotes(renewal.suggestion),
        "The new baseline against the published one:",
        *_comparison(renewal),
        "Changes to the published policy:",
        *(f"  {change}" for change in renewal.changes),
    ]
    return PolicyDraft(renewal.suggestion, [file], notes)


def _left_out(renewal: Renewal) -> Iterator[str]:
    starts = defaultdict(list)
    for manifest, feature in renewal.left_out:
        starts[feature].append(f"{manifest.window.start:%Y-%m-%d %H:%M}")
    for feature, own in starts.items():
        yield (
            f"Left out {counted(len(own), 'window')} in which {feature} disagrees with the rest: "
            f"{listed(own, 5)} UTC. If those are the new normal, choose them with --since."
        )


def _comparison(renewal: Renewal) -> Iterator[str]:
    whole = [result for result in renewal.comparison if result.segment == WHOLE_WINDOW]
    for feature in sorted(
        (each for result in whole for each in features(result)), key=lambda each: each.rank
    ):
        yield f"  {feature.name} {_COMPARED[feature.state]}. {feature.sentence}".rstrip()


def _save(target: Path, reference: pa.Table) -> Path:
    """Beside the policy. Its name comes from its content, so it replaces no other."""
    content = to_parquet(reference)
    write_file(file := target.with_name(f"{target.stem}-{sha256(content)[:8]}.parquet"), content)
    return file


def _moment(text: str | None) -> datetime | None:
    try:
        return as_times([text], "")[0].as_py() if text else None
    except BadInput:
        raise BadInput(f"{text!r} is not a time such as 2026-03-04 or 2026-03-04T10:00Z") from None
