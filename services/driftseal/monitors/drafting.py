"""The work of `policy init`: a policy file, and the reference that it names."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.files.reference import read_reference
from driftseal.infra.evidence import Archive
from driftseal.monitors.renewal import renew
from driftseal.monitors.renewal_notes import renewal_notes
from driftseal.offline.column_notes import footnotes
from driftseal.offline.progress import working
from driftseal.offline.sources import read_source, write_file
from driftseal.policy.file import render_policy
from driftseal.rows.frame import Frame
from driftseal.rows.parquet import to_parquet
from driftseal.rows.times import as_times
from driftseal.suggest import Options, Suggestion, suggest


@dataclass(frozen=True)
class PolicyDraft:
    suggestion: Suggestion
    notes: list[str]  # lines for the person who will publish it


def draft_from_files(
    target: Path, files: Sequence[Path], options: Options, extractor: str | None
) -> PolicyDraft:
    """Suggests a first policy, and writes it to `target`. Several files are ordinary windows."""
    first = read_source(files[0], extractor)
    others = [read_source(path, extractor, like=first) for path in files[1:]]
    frames = read_reference([first, *others])
    with working("Suggesting a policy"):
        suggestion = suggest(frames, options)
    if extractor:  # so that publishing need not embed the images again
        files = [_save_reference(target, _as_table(frame)) for frame in frames]
    _write_policy(target, suggestion, files)
    return PolicyDraft(suggestion, footnotes(suggestion))


def draft_from_windows(
    settings: Settings,
    target: Path,
    monitor: str,
    since: str | None,
    until: str | None,
    alpha: float | None,
    cycle: str | None,
) -> PolicyDraft:
    """Writes the monitor's next policy to `target`, and its stored rows beside it."""
    archive = Archive.open(settings)
    renewal = renew(archive, monitor, parse_time(since), parse_time(until), alpha, cycle)
    file = _save_reference(target, renewal.reference)
    _write_policy(target, renewal.suggestion, [file])
    return PolicyDraft(renewal.suggestion, renewal_notes(renewal, file))


def _write_policy(target: Path, suggestion: Suggestion, reference: Sequence[Path]) -> None:
    folder = target.resolve().parent
    relative_paths = [os.path.relpath(path.resolve(), folder) for path in reference]
    text = render_policy(suggestion.policy, relative_paths, suggestion.reasons)
    write_file(target, text.encode(), tuple(reference))


def _as_table(frame: Frame) -> pa.Table:
    return pa.table({name: frame.column(name) for name in frame.names})


def _save_reference(target: Path, reference: pa.Table) -> Path:
    """Beside the policy. Its name comes from its content, so it replaces no other."""
    content = to_parquet(reference)
    file = target.with_name(f"{target.stem}-{sha256(content)[:8]}.parquet")
    write_file(file, content)
    return file


def parse_time(text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        moment: datetime = as_times([text], "")[0].as_py()
    except BadInput:
        raise BadInput(f"{text!r} is not a time such as 2026-03-04 or 2026-03-04T10:00Z") from None
    return moment
