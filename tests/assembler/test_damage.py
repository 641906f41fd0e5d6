"""Damage to the store or the log is never taken for a clean window, and stops no other monitor."""

from contextlib import closing

from driftseal.assembler import Assembler, service
from driftseal.infra.broker import home_partition
from driftseal.infra.evidence import paths
from driftseal.runtime.wiring import signing_as
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy

HOME = home_partition(MONITOR, 2)
NEIGHBOUR = next(name for name in "abcdefg" if home_partition(name, 2) != HOME)


def send(site, hour, monitor=MONITOR):
    with site.producer(monitor) as producer:
        producer.observe_batch(payments(100, hour, hour=hour))


def spoil(site, pattern):
    for path in (site.settings.home / "evidence").glob(pattern):
        path.unlink()
        path.write_bytes(b"spoiled")


def checkpoint_an_open_window(site):
    site.publish(payments(500), policy())
    site.write(MONITOR, [envelope(n, producer_id="p", sequence=n) for n in range(10)])
    with closing(Assembler(*signing_as("assembler", site.settings))) as assembler:
        spills = f"{paths.partition(HOME)}/spills"
        eventually(
            lambda: assembler.turn() or assembler.finish() or site.archive.store.names(spills)
        )
    site.write(
        MONITOR,
        [envelope(n, START + n // 11 * HOUR, producer_id="p", sequence=n) for n in (10, 11)],
    )


def test_rows_lost_from_a_spill_are_counted(site):
    checkpoint_an_open_window(site)
    spoil(site, "partitions/*/spills/*")
    with site.threads("assembler"):
        [manifest] = eventually(lambda: site.manifests(MONITOR))
    counts = manifest.counts
    assert counts.stored == 1
    assert counts.rejected == {"unreadable": 10}
    assert manifest.attestation.completeness == "INCOMPLETE"


def test_a_bad_checkpoint_parks_only_its_partition_until_it_is_removed(site, monkeypatch):
    monkeypatch.setattr(service, "_PARKED_SECONDS", 0.1)
    checkpoint_an_open_window(site)
    spoil(site, f"{paths.checkpoints(HOME)}/*")
    site.publish(payments(500), policy(monitor=NEIGHBOUR))
    send(site, 0, NEIGHBOUR)
    with site.threads("assembler"):
        eventually(lambda: site.manifests(NEIGHBOUR))
        assert not site.manifests(MONITOR)
        for name in site.archive.store.names(paths.checkpoints(HOME)):
            site.archive.store.delete(f"{paths.checkpoints(HOME)}/{name}")
        [manifest] = eventually(lambda: site.manifests(MONITOR))
    assert (manifest.counts.stored, manifest.attestation.completeness) == (11, "PROVEN")


def test_a_forgery_in_the_chains_next_place_is_stepped_over_and_opens_a_case(site):
    site.publish(payments(500), policy())
    site.archive.store.create(paths.manifest(MONITOR, 0), b"{}")
    with site.threads():
        eventually(lambda: site.status(MONITOR))
        send(site, 0)
        assert {result["finding_status"] for result in site.results(MONITOR, 1)} == {"NO_FINDING"}
        assert [case["check"] for case in eventually(lambda: site.json("cases"))] == ["evidence"]
    assert site.run("verify").exit_code == 1


def test_windows_sealed_from_records_that_are_gone_stand_and_the_policy_comes_back(site):
    site.publish(payments(500), policy())
    send(site, 0)
    with closing(Assembler(*signing_as("assembler", site.settings))) as killed:
        eventually(lambda: killed.turn() or site.manifests(MONITOR))
    # As if it was killed before its first checkpoint.
    for name in site.archive.store.names(paths.checkpoints(HOME)):
        site.archive.store.delete(f"{paths.checkpoints(HOME)}/{name}")
    site.log.delete_before(site.log.topics.envelopes, HOME, 50)
    send(site, 1)

    def all_stored():
        status = site.status(MONITOR)
        return status and status["stored"] == 200 and not status["open"]

    with site.threads():
        eventually(all_stored)
    first = site.manifests(MONITOR)[0]
    assert (first.counts.stored, first.attestation.completeness) == (100, "PROVEN")
    assert {m.counts.stored for m in site.manifests(MONITOR)} == {100}
    assert site.json("verify")["ok"]
