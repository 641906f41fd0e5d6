"""Many monitors whose windows close in one step, and are sealed in waves."""

import time
from contextlib import closing, suppress
from itertools import count

from driftseal.assembler import Assembler, row_buffer, sealing
from driftseal.contracts.errors import Unavailable
from driftseal.infra.evidence import paths
from driftseal.runtime.wiring import signing_as
from tests.support.machine import eventually
from tests.support.samples import HOUR, START, envelope, payments, policy

FEATURES = {f"fleet/{number}": f"feature-{number % 4}" for number in range(10)}
HOURS = 3


def send(site, numbers):
    """Number n belongs to hour n % HOURS, but for the last, which closes them all.

    Each row has every monitor's feature.
    """
    writer = site.log.writer()
    for number in numbers:
        for place, monitor in enumerate(FEATURES):
            at = START + HOUR * (number % HOURS if number < 60 else HOURS)
            numeric = {
                name: 1_000 * place + number + int(name[-1]) / 10 for name in FEATURES.values()
            }
            record = envelope(
                f"{number:02}",
                at,
                monitor=monitor,
                producer_id="p",
                sequence=number,
                numeric=numeric,
            )
            writer.send(site.log.topics.envelopes, monitor, [record])
    writer.flush()


def run_until(site, done, writes=None):
    """One assembler's life, in which the store fails for good after that many new files."""
    log, archive, signer = signing_as("assembler", site.settings)
    create = archive.store.create
    made = count(1)

    def failing(path, data):
        time.sleep(0.015)  # as slow as an object store, so that writes overlap
        if writes and archive.store.read(path) is None and next(made) > writes:
            raise Unavailable("the store is down")
        return create(path, data)

    archive.store.create = failing
    with suppress(Unavailable), closing(Assembler(log, archive, signer)) as assembler:
        eventually(lambda: assembler.turn() or done(assembler))
        return True


def test_each_window_keeps_its_own_rows_through_spills_waves_and_failures(site, monkeypatch):
    monkeypatch.setattr(sealing, "_WINDOWS_PER_WAVE", 3)
    monkeypatch.setattr(row_buffer, "_FILE_BYTES", 2_000)
    monkeypatch.setattr(row_buffer, "_READ_AHEAD_BYTES", 1_500)
    for monitor, name in FEATURES.items():
        features = policy()["input"] | {
            "numeric_features": [name],
            "categorical_features": [],
            "categories": {},
        }
        reference = payments(500).rename(columns={"amount": name})
        site.publish(reference, policy(monitor=monitor, input=features, output=None))
        # Until this producer moves on, every window stays open.
        site.write(
            monitor, [envelope("first", START, monitor=monitor, producer_id="q", sequence=0)]
        )
    send(site, range(30))
    spills = [f"{paths.partition(number)}/spills" for number in (0, 1)]
    run_until(
        site,
        lambda assembler: (
            assembler.finish() or all(len(site.archive.store.names(s)) > 2 for s in spills)
        ),
    )

    send(site, range(30, 61))
    for monitor in FEATURES:
        site.write(
            monitor,
            [envelope("last", START + HOURS * HOUR, monitor=monitor, producer_id="q", sequence=1)],
        )
    lives = 1
    while not run_until(
        site, lambda _: all(len(site.manifests(name)) == HOURS for name in FEATURES), writes=7
    ):
        lives += 1

    assert lives > 5
    for place, (monitor, name) in enumerate(FEATURES.items()):
        for hour, manifest in enumerate(site.manifests(monitor)):
            rows = site.archive.window_rows(manifest).slice(0, 20)
            rows = rows.drop_columns(["id", "event_time", "producer_id"])
            values = [
                1_000 * place + number + int(name[-1]) / 10 for number in range(hour, 60, HOURS)
            ]
            assert rows.to_pydict() == {f"numeric.{name}": values}
            assert manifest.counts.received == 20 + (hour == 0)
            assert manifest.attestation.completeness == "PROVEN"
    with site.threads():
        assert all(site.verdict(monitor, HOURS - 1) for monitor in FEATURES)
    assert site.json("verify")["ok"]
