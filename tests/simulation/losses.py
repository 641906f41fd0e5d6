"""What a window says of its loss, held against the rows that it really lacks."""

from collections import Counter

from driftseal.contracts.time import SECOND
from tests.simulation.proofs import FUTURE, is_excused


def unstored(history, manifest):
    start, end = manifest["span"]
    return [
        row
        for row in history.rows
        if row.producer and start <= row.time < end and row.id not in manifest["ids"]
    ]


def check_bounds(history, outcome):
    """The stated range holds the true loss. Returns how many ranges with a loss it judged."""
    judged = 0
    # These are charged to the last window that could have taken them.
    from_the_future = sum(row.time > row.made_at + FUTURE for row in history.rows)
    for span, manifest in outcome.newest.items():
        attestation = manifest["attestation"]
        missing = unstored(history, manifest)
        assert attestation["lost_at_least"] <= len(missing) + from_the_future, (
            "more is called certain than was lost"
        )
        is_open_ended = any(
            attestation[key] for key in ("timed_out", "offsets_lost", "unnumbered_rows")
        )
        if attestation["completeness"] == "INCOMPLETE" and not is_open_ended:
            knowable = [row for row in missing if not is_excused(history, outcome, row, span)]
            assert len(knowable) <= manifest["counts"]["lost"], (
                "more was lost than the stated bound"
            )
            judged += bool(knowable)
    return judged


def check_charged_once(history, outcome):
    """A loss is carried into a later window only if its own has not counted it."""
    carried = counted = 0
    for manifest in outcome.newest.values():
        stated = Counter(
            {each["producer_id"]: each["lost"] for each in manifest["attestation"]["shortfalls"]}
        )
        carried += manifest["counts"]["lost"] - stated.total()
        counted += manifest["attestation"]["lost_at_least"]
    stored = {id for manifest in outcome.newest.values() for id in manifest["ids"]}
    missing = sum(row.id not in stored for row in history.rows if row.producer)
    assert carried + counted <= missing, "a loss was charged twice"
    if history.disorder == 0:
        assert carried + counted <= outcome.account["counts"]["lost"], "a loss was charged twice"


def check_rejections_charged(history, outcome):
    """No rejected or too late row is charged twice. Live, each is charged when it came."""
    charged = Counter()
    for manifest in outcome.newest.values():
        charged.update(manifest["counts"]["rejected"], too_late=manifest["counts"]["too_late"])
    counts = outcome.account["counts"]
    counted = Counter(counts["rejected"], too_late=counts["too_late"])
    del counted["older_policy"]  # a record, but no row
    assert charged <= counted, "a rejection was charged twice"

    clocks = {record.policy[1]["clock"] for record in history.records if record.policy}
    if clocks != {"wall"} or "step" in history.events:
        return
    # A backlog can keep the last windows open to the end.
    closed_until = max((end for _, end in outcome.newest), default=0)
    if closed_until > max((r.time for r in history.records if r.row or r.junk), default=0):
        assert charged == counted, "a rejection was charged to no window"
    for (start, end), manifest in outcome.newest.items():
        junk = [r for r in history.records if r.junk and start <= r.time < end]
        assert manifest["counts"]["rejected"].get("undecodable", 0) == len(junk)


def check_harmless_delays(history, outcome):
    """Backlogs, late jobs and rolling deploys cost no row and no proof. Returns what it saw."""
    rules = [record.policy[1] for record in history.records if record.policy]
    if history.disorder or history.events & {"step", "policy"} or rules[0]["clock"] == "event":
        return Counter()
    stored = {id for manifest in outcome.newest.values() for id in manifest["ids"]}
    begins = min(outcome.first)[0]
    seen = Counter()
    for row in {record.row for record in history.records if record.row}:
        source = row.source
        if not begins <= row.time <= row.made_at or source.skew:
            continue
        if not rules[0]["maximum_revisions"]:
            continue
        if source.is_forwarded and row.timely:
            assert row.id in stored, f"{row} was lost behind a backlog"
            seen["forwarded_rows_judged"] += 1
        elif (
            source.lag and row.made_at - row.time < 20 * SECOND and rules[0]["late_limit"] == "60s"
        ):
            assert row.id in stored, f"{row} came within the late limit"
            seen["late_rows_judged"] += 1

    blamed = {
        each["producer_id"]
        for m in outcome.newest.values()
        for each in m["attestation"]["shortfalls"]
    }
    for source in {id(row.source): row.source for row in history.rows}.values():
        is_healthy = source.beats and not (source.loss or source.skew or source.is_forwarded)
        if is_healthy and "gets SIGTERM" in source.fates and "sleeps" not in source.fates:
            assert source.name not in blamed, f"{source.name} ended in good order"
            seen["terminations_judged"] += 1
    return seen
