"""Results that only an older release can replay."""

import json

from driftseal.infra.evidence import paths
from tests.release.test_release import unpack
from tests.release.write_site import MONITORS, ROWS, TABLE
from tests.support.site import Site


def test_the_older_release_gets_a_store_with_its_own_windows_and_no_others(tmp_path):
    site, _ = unpack(tmp_path / "site")
    old_windows = len(site.manifests(TABLE))
    traffic, _ = MONITORS[TABLE]
    with site.threads():
        with site.producer(TABLE) as producer:
            producer.observe_batch(traffic(15, True))
        site.settled(TABLE, 6 * ROWS + 5)
    replay = ["replay", "--monitor", TABLE]
    assert "--export-retired FOLDER" in site.run(*replay).stdout

    outcome = site.run(*replay, "--export-retired", tmp_path / "old")
    store = tmp_path / "old/0.1.0"
    assert outcome.exit_code == 3
    assert f"DRIFTSEAL_STORE={store} driftseal replay --store-only" in outcome.stdout
    assert len(list((store / paths.manifests(TABLE)).iterdir())) == old_windows

    auditor = Site(tmp_path / "auditor")
    auditor.environment["DRIFTSEAL_STORE"] = str(store)
    trust = site.settings.home / "trust.json"
    report = json.loads(auditor.run("replay", "--store-only", "--trust", trust, "--json").stdout)
    assert (report["problems"], report["counts"]) == ([], {"monitors": 1, "verdicts": old_windows})

    again = site.run(*replay, "--export-retired", tmp_path / "old")
    assert (again.exit_code, "exists" in again.stderr) == (2, True)
