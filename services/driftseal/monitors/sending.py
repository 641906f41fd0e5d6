"""A file's rows, through the producer, in order of time."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import SECOND, format_duration, now, to_instant, window_end
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, paths
from driftseal.infra.evidence.documents import Manifest
from driftseal.offline.column_notes import require_some_column
from driftseal.offline.progress import tracked
from driftseal.offline.sources import read_source
from driftseal.policy import Policy
from driftseal.producer import Producer, ProducerCounts
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise

_YEAR_2000 = 946_684_800 * SECOND
_ROWS_AT_ONCE = 20_000


def send_file(
    settings: Settings,
    file: Path,
    monitor: str,
    time: str | None,
    rows_per_window: int | None,
    extractor: str | None,
) -> ProducerCounts:
    archive, log = Archive.open(settings), broker.connect(settings)
    policy = archive.newest_policy(monitor).document.policy
    _, rules = policy.require_publishable()
    rows = _read_rows(read_source(file, extractor), policy, time, rows_per_window is not None)
    log.partitions(
        log.topics.envelopes
    )  # fails soon where the broker is down, which a producer never does
    if rows_per_window:
        times = _made_up_times(archive, monitor, rules, len(rows), rows_per_window)
        rows = rows.append_column(layout.EVENT_TIME, pa.array(times, layout.TIMESTAMP))
    elif layout.EVENT_TIME in rows.schema.names:
        rows = rows.sort_by(layout.EVENT_TIME)
        if (
            rules.clock == "wall"
            and layout.event_times(rows)[0] < now() - rules.length - rules.late_limit
        ):
            raise BadInput(
                f'{monitor} watches live traffic, so these times are too late: history needs clock = "event"'
            )
    elif rules.clock == "event":
        raise BadInput(f'{monitor} has clock = "event": give --time COLUMN or --rows-per-window N')

    producer = Producer(monitor, policy, settings=settings, log=log)
    for start in tracked(range(0, len(rows), _ROWS_AT_ONCE), "Sending"):
        producer.observe_rows(rows.slice(start, _ROWS_AT_ONCE), wait=True)
        producer.flush(timeout=None)
    return producer.close(timeout=None)


def _read_rows(frame: Frame, policy: Policy, time: str | None, stamped: bool) -> pa.Table:
    if not frame.count:
        raise BadInput("the file has no rows")
    if time:
        frame.require(time)
    columns = policy.columns.model_copy(
        update={"time": None if stamped else time or policy.columns.time}
    )
    require_some_column(frame, policy)
    return normalise(frame, policy.layout, columns)


def _made_up_times(
    archive: Archive, monitor: str, rules: WindowPolicy, rows: int, per_window: int
) -> NDArray[np.int64]:
    if rules.clock != "event":
        raise BadInput(
            f'--rows-per-window needs a policy with clock = "event", and {monitor} has "{rules.clock}"'
        )
    window, place = np.divmod(np.arange(rows), per_window)
    edges = np.array(_reserve(archive, monitor, rules.length, int(window[-1]) + 1))
    times: NDArray[np.int64] = edges[window] + place * (np.diff(edges)[window] // per_window)
    return times


def _reserve(archive: Archive, monitor: str, length: int, windows: int) -> list[int]:
    """The edges of windows after every window sealed or stamped so far, even if no assembler has run since."""
    folder, store = f"{paths.monitor(monitor)}/stamped", archive.store
    while True:
        names = store.names(folder)
        ends = [_YEAR_2000, *(int(store.read(f"{folder}/{name}") or 0) for name in names[-1:])]
        for name in reversed(store.names(paths.manifests(monitor))):
            window = archive.get(f"{paths.manifests(monitor)}/{name}", Manifest).document.window
            if not window.revision:
                ends.append(to_instant(window.end))
                break
        edges = [window_end(max(ends) - 1, length)]
        if edges[0] + windows * length > now():
            raise BadInput(
                f"{windows:,} more windows of {format_duration(length)} would reach into the future"
            )
        for _ in range(windows):
            edges.append(window_end(edges[-1], length))
        if store.create(f"{folder}/{len(names):012}", str(edges[-1]).encode()):
            return edges
