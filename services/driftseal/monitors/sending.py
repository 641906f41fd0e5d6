"""Sends a file's rows to a monitor through the producer, in order of time."""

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
from driftseal.monitors.publish import require_running
from driftseal.offline.column_notes import require_some_column
from driftseal.offline.progress import tracked
from driftseal.offline.sources import read_source
from driftseal.policy import Policy
from driftseal.producer import Producer, ProducerCounts
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise

_YEAR_2000 = 946_684_800 * SECOND  # where made-up times begin
_ROWS_AT_ONCE = 20_000


def send_file(
    settings: Settings,
    file: Path,
    monitor: str,
    time: str | None,
    rows_per_window: int | None,
    extractor: str | None,
) -> ProducerCounts:
    """`time` names the column of event times. With `rows_per_window`, times are made up instead.

    Raises `BadInput` if the times do not suit the monitor's clock.
    """
    archive = Archive.open(settings)
    log = broker.connect(settings)
    policy = archive.newest_policy(monitor).document.policy
    require_running(policy)
    _, rules = policy.require_publishable()
    time_column = None if rows_per_window else time or policy.columns.time
    frame = read_source(file, extractor)
    if not frame.count:
        raise BadInput("the file has no rows")
    if time:
        frame.require(time)
    rows = _normalised(frame, policy, time_column)

    # This fails at once if the broker is down. A producer would wait for it.
    log.partitions(log.topics.envelopes)
    if rows_per_window:
        times = _made_up_times(archive, monitor, rules, len(rows), rows_per_window)
        rows = rows.append_column(layout.EVENT_TIME, pa.array(times, layout.TIMESTAMP))
    else:
        rows = _in_order_of_time(rows, monitor, rules)

    producer = Producer(monitor, policy, settings=settings, log=log)
    for start in tracked(range(0, len(rows), _ROWS_AT_ONCE), "Sending"):
        producer.observe_rows(rows.slice(start, _ROWS_AT_ONCE), wait=True)
        producer.flush(timeout=None)
    return producer.close(timeout=None)


def _normalised(frame: Frame, policy: Policy, time_column: str | None) -> pa.Table:
    require_some_column(frame, policy)
    columns = policy.columns.model_copy(update={"time": time_column})
    return normalise(frame, policy.layout, columns)


def _in_order_of_time(rows: pa.Table, monitor: str, rules: WindowPolicy) -> pa.Table:
    if layout.EVENT_TIME not in rows.schema.names:
        if rules.clock == "event":
            raise BadInput(
                f'{monitor} has clock = "event": give --time COLUMN or --rows-per-window N'
            )
        return rows
    rows = rows.sort_by(layout.EVENT_TIME)
    oldest_accepted = now() - rules.length - rules.late_limit
    if rules.clock == "wall" and layout.event_times(rows)[0] < oldest_accepted:
        raise BadInput(
            f"{monitor} watches live traffic, so these times are too late: "
            'history needs clock = "event"'
        )
    return rows


def _made_up_times(
    archive: Archive, monitor: str, rules: WindowPolicy, rows: int, per_window: int
) -> NDArray[np.int64]:
    """Evenly spaced within each window."""
    if rules.clock != "event":
        raise BadInput(
            '--rows-per-window needs a policy with clock = "event", '
            f'and {monitor} has "{rules.clock}"'
        )
    window, position = np.divmod(np.arange(rows), per_window)
    window_count = int(window[-1]) + 1
    edges = np.array(_reserve_windows(archive, monitor, rules.length, window_count))
    spacing = np.diff(edges) // per_window
    times: NDArray[np.int64] = edges[window] + position * spacing[window]
    return times


def _reserve_windows(archive: Archive, monitor: str, length: int, count: int) -> list[int]:
    """Returns the edges of `count` unused windows.

    The store records each reservation, so two files never share a window, even if no assembler
    has run between them. Of two senders that race for one, the loser tries again.
    """
    folder = f"{paths.monitor(monitor)}/stamped"
    while True:
        reservations = archive.store.names(folder)
        used_until = max(_YEAR_2000, _sealed_until(archive, monitor))
        if reservations:
            reserved_until = archive.store.read(f"{folder}/{reservations[-1]}")
            used_until = max(used_until, int(reserved_until or 0))
        edges = _edges_from(used_until, length, count)
        if archive.store.create(f"{folder}/{len(reservations):012}", str(edges[-1]).encode()):
            return edges


def _sealed_until(archive: Archive, monitor: str) -> int:
    """The end of the newest sealed window, or 0."""
    for sequence in reversed(archive.numbers(paths.manifests(monitor))):
        window = archive.manifest(monitor, sequence).document.window
        if not window.revision:
            return to_instant(window.end)
    return 0


def _edges_from(earliest: int, length: int, count: int) -> list[int]:
    edges = [window_end(earliest - 1, length)]
    if edges[0] + count * length > now():
        raise BadInput(
            f"{count:,} more windows of {format_duration(length)} would reach into the future"
        )
    for _ in range(count):
        edges.append(window_end(edges[-1], length))
    return edges
