"""A monitor's tracks, and the cases that show them."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select, update

from driftseal.cases import Track, Tracks
from driftseal.findings.storage.database import insert
from driftseal.findings.storage.tables import cases, monitors


def lock_monitor(connection: Connection, name: str) -> Row[Any]:
    """Work on one monitor is done in turn, whichever process does it."""
    query = select(monitors).where(monitors.c.name == name).with_for_update()
    if (monitor := connection.execute(query).first()) is not None:
        return monitor
    connection.execute(insert(connection, monitors).on_conflict_do_nothing(), {"name": name})
    return connection.execute(query).one()


def tracks_of(monitor: Row[Any]) -> Tracks:
    return {(track.segment, track.check): track for track in map(Track.model_validate, monitor.tracks or [])}


def save_tracks(connection: Connection, monitor: Row[Any], changed: Tracks, now: datetime) -> None:
    if not changed:
        return
    tracks = [track.model_dump(mode="json") for track in (tracks_of(monitor) | changed).values()]
    connection.execute(update(monitors).where(monitors.c.name == monitor.name), {"tracks": tracks})
    for track in changed.values():
        if track.condition != "quiet":
            key = {"monitor": monitor.name, "segment": track.segment, "check_name": track.check}
            state = track.model_dump(include={"condition", "since", "until", "windows", "features", "reason"})
            state["updated_at"] = now
            if not connection.execute(update(cases).filter_by(**key), state).rowcount:
                connection.execute(cases.insert(), key | state)
