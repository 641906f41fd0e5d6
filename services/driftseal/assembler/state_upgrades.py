"""The states that earlier releases saved, brought to the present format."""

from typing import Any

from driftseal.assembler.state_format import VERSION
from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import NEVER

Json = dict[str, Any]


def upgrade(state: Json) -> Json:
    """Changes `state` in place. Raises `BadInput` for one that a later release saved."""
    version = state.get("version", 1)
    if version > VERSION:
        raise BadInput(
            f"a checkpoint has format {version}, and this release reads up to {VERSION}: "
            "run the release that wrote it, or a later one"
        )
    if version == 1:
        _from_version_1(state)
    return state


def _from_version_1(state: Json) -> None:
    state["version"] = 2
    machine = state["machine"]
    machine["forwarded_until"] = {}
    _take_uncharged(machine["unclaimed"])
    for monitor in machine["monitors"].values():
        monitor["counters"] = monitor.pop("books")
        monitor.update(_take_uncharged(monitor["counters"]))
        monitor["last_filled"] = None
        monitor["is_forwarded"] = False
        monitor["unconfirmed_horizon"] = {"event_time": NEVER, "log_time": NEVER}
        _timeline(monitor["timeline"])
        _producers(monitor["producers"])
    for windows in state["spilled"].values():
        for spill in windows.values():
            names = ("path", "start", "size", "sha256", "merges")
            spill["pieces"] = [dict(zip(names, piece, strict=True)) for piece in spill["pieces"]]
    for chain in state["chains"].values():
        chain["outcomes"] = _outcomes(*chain.pop("fates"))
        chain["links"] = {
            start: {"sequence": sequence, "digest": digest, "outcomes": _outcomes(*counts)}
            for start, (sequence, digest, counts) in chain["links"].items()
        }


def _take_uncharged(counters: Json) -> Json:
    """Removes from the counters what is now kept on their monitor, and returns it."""
    charges = {
        "rejected": counters.pop("uncharged_rejected"),
        "too_late": counters.pop("uncharged_too_late"),
    }
    return {"uncharged": charges, "uncharged_lost": counters.pop("uncharged_lost")}


def _timeline(timeline: Json) -> None:
    timeline["policies"] = timeline.pop("terms")
    for policy in timeline["policies"].values():
        policy["stopped"] = None
    timeline["eras"] = [{"start": start, "policy": policy} for start, policy in timeline["eras"]]
    for window in (*timeline["open"].values(), *timeline["amendable"].values()):
        window["sealed_loss"] = _loss(*window.pop("sealed_doubt"))
        window["least_loss"] = _loss(*window.pop("least_doubt"))
        window["charges"] = {"rejected": {}, "too_late": 0}


def _producers(producers: Json) -> None:
    producers["progress"] = producers.pop("ledgers")
    producers["loss_changed"] = producers.pop("doubt_changed")
    producers["forgotten_timeouts"] = 0
    for producer in producers["progress"].values():
        producer["late_stream"] = None
        producer["lag"] = 0
        producer["runs"] = {}
        gaps = producer["gaps"]
        gaps["runs"] = [[*run, 0] for run in gaps["runs"]]
        gaps["merged_counted"] = False


def _loss(lost: int, timed_out: int, offsets_lost: int) -> Json:
    return {"lost": lost, "timed_out": timed_out, "offsets_lost": offsets_lost, "lost_at_least": 0}


def _outcomes(stored: int, duplicate: int, unreadable: int) -> Json:
    return {"stored": stored, "duplicate": duplicate, "unreadable": unreadable, "reused_id": 0}
