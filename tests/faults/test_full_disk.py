"""The disks that the fault run does not fill: the embedded log and database, and TMPDIR."""

import os
import signal
import tempfile
from functools import partial

import pyarrow as pa
import pytest

from driftseal.assembler import sealing
from driftseal.assembler.merge import ordered_parts
from tests.faults.fleet import PROCESSES
from tests.support.disk import Disk, require_mounting
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site


@pytest.fixture
def disk(request, tmp_path):
    require_mounting()
    megabytes = getattr(request, "param", 32)
    with Disk(tmp_path / "disk", megabytes) as disk:
        yield disk


def send(site, rows, hours):
    with site.producer(MONITOR) as producer:
        for hour in hours:
            producer.observe_batch(payments(rows, hour, shift=3, hour=hour))


@pytest.mark.parametrize("store_elsewhere", [False, True], ids=["whole home", "log and database"])
def test_embedded_services_outlast_a_full_disk(disk, tmp_path, caplog, store_elsewhere):
    site = Site(disk.folder)
    if store_elsewhere:
        site.settings.in_home("evidence").symlink_to(tempfile.mkdtemp(dir=tmp_path))
    site.set_up(1).publish(payments(500), policy())
    send(site, 100, range(2))
    with site.threads("assembler"):
        eventually(lambda: len(site.manifests(MONITOR)) == 2)
    send(site, 100, range(2, 4))  # so that each of the three has work waiting

    disk.fill()
    with site.threads() as services:
        eventually(
            lambda: disk.fill() or all(pulse.failures >= 2 for pulse in services.liveness.values())
        )
        disk.free()
        status = site.settled(MONITOR, 400)
    assert status["stored"] == 400
    assert status["verdicts"] == {"FINDING": 4}
    assert status["bad_signatures"] == 0
    assert [case["check"] for case in site.json("cases")] == ["input"]
    assert site.json("verify")["ok"] and site.json("replay")["counts"]["verdicts"] == 4
    assert not list((site.settings.home / "evidence" / ".drafts").iterdir())
    assert not [record for record in caplog.records if record.exc_info], (
        "a full disk is no surprise"
    )


@pytest.mark.parametrize("disk", [288], indirect=True)  # the evaluator leaves 256 MiB free
def test_a_merge_waits_for_room_in_the_temporary_folder(site, disk, monkeypatch, caplog):
    monkeypatch.setattr(tempfile, "tempdir", str(disk.folder))
    monkeypatch.setattr(sealing, "ordered_parts", partial(ordered_parts, part_bytes=1_000))
    site.publish(payments(500), policy())
    with site.threads() as services:
        send(site, 1_000, [0])
        site.settled(MONITOR, 1_000)
        with disk.full():
            send(site, 500, [0])  # late, so they are merged with the sealed rows
            eventually(lambda: services.liveness["assembler"].failures)
        assert site.settled(MONITOR, 1_500)["stored"] == 1_500
    assert "TMPDIR" in caplog.text
    assert site.manifests(MONITOR)[-1].attestation.completeness == "PROVEN"
    assert site.json("verify")["ok"]


def merge_and_die(folder):
    tempfile.tempdir = folder
    for _ in ordered_parts((pa.table({"id": [str(n)]}) for n in range(3)), 1):
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_merge_leaves_no_rows_in_the_temporary_folder(tmp_path):
    process = PROCESSES.Process(target=merge_and_die, args=[str(tmp_path)])
    process.start()
    process.join()
    assert (process.exitcode, list(tmp_path.iterdir())) == (-signal.SIGKILL, [])


def test_a_full_disk_under_numbas_cache_is_no_verdict_on_a_window(site, disk, capfd):
    site.publish(payments(4_000, 99, shift=3), policy())
    send(site, 3_000, range(5))  # enough to be worth compiling for
    with site.threads("assembler"):
        eventually(lambda: len(site.manifests(MONITOR)) == 5)
    site.environment["NUMBA_CACHE_DIR"] = str(disk.folder)
    with disk.full(), site.processes("evaluator"):
        results = [result for sequence in range(5) for result in site.results(MONITOR, sequence)]
    assert {result["control_status"] for result in results} == {"PASS"}
    assert "NUMBA_CACHE_DIR" in capfd.readouterr().err
