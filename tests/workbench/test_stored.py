import pandas as pd

import driftseal
from tests.support.samples import MONITOR, payments, policy


def test_accepted_drift_becomes_the_new_normal(site, tmp_path):
    hours = [payments(300, hour, shift=3 * (hour >= 2), hour=hour).assign(floor=1) for hour in range(6)]
    pd.concat(hours).to_csv(tmp_path / "live.csv", index=False)
    first = policy(labels={"team": "risk"}, window={"grace": "45s"})
    first["input"]["numeric_features"].append("floor")
    site.publish(payments(500).assign(floor=1), first)
    renew = ["policy", "init", "--from-windows", "--monitor", MONITOR, "--to", tmp_path / "new.toml", "--force"]
    assert "no complete stored window" in site.run(*renew).stderr
    with site.threads():
        site.json("send", tmp_path / "live.csv", "--monitor", MONITOR)
        site.settled(MONITOR, 1_800)

    assert "600 rows of 2 verified windows" in site.run(*renew, "--since", "2026-03-01 04:00").stdout
    drafted = site.json(*renew)
    assert "1,200 rows of 4 verified windows, 2026-03-01 02:00" in drafted["notes"][0]
    assert site.json("policy", "show", MONITOR)["policy"]["version"] == 1  # until a person publishes it
    assert site.json("policy", "publish", tmp_path / "new.toml")["reference_rows"] == 1_200

    second = site.json("policy", "show", MONITOR)["policy"]
    assert (second["version"], second["labels"], second["window"]["grace"]) == (2, {"team": "risk"}, "45s")
    assert second["input"]["numeric_features"] == ["amount", "floor"]
    reference = max(tmp_path.glob("new-*.parquet"), key=lambda file: file.stat().st_size)
    baseline = driftseal.fit(reference, tmp_path / "new.toml")
    assert baseline.check(payments(300, 9, shift=3).assign(floor=1)).finding_status == "NO_FINDING"
    assert baseline.check(payments(300, 9).assign(floor=1)).finding_status == "FINDING"
