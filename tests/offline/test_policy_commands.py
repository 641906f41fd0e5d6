import tomllib

import pytest

import driftseal
from driftseal.contracts.errors import BadPolicy
from tests.support.samples import MONITOR, payments, policy


@pytest.fixture
def file(site, tmp_path):
    payments(500).assign(order_id=lambda f: f.index + 1_000).to_csv(
        tmp_path / "reference.csv", index=False
    )
    options = [
        "--monitor",
        MONITOR,
        "--output",
        "decision",
        "--segment",
        "region",
        "--to",
        tmp_path / "policy.toml",
    ]
    assert (
        "order_id" in site.json("policy", "init", tmp_path / "reference.csv", *options)["left_out"]
    )
    return tmp_path / "policy.toml"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def test_init_edit_publish_show(site, file):
    edit(file, 'grace = "30s"', 'grace = "45s"')
    published = site.json("policy", "publish", file)
    shown = site.json("policy", "show", MONITOR)
    assert (shown["digest"], shown["policy"]["window"]["grace"]) == (published["digest"], "45s")
    assert tomllib.loads(site.run("policy", "show", MONITOR).stdout) == shown["policy"]
    assert "# How long after its end" in file.read_text()
    assert (
        driftseal.fit(payments(500), file).check(payments(500, 1, shift=2)).finding_status
        == "FINDING"
    )


def test_a_change_needs_a_higher_version(site, file):
    first = site.json("policy", "publish", file)
    assert site.json("policy", "publish", file) == first
    edit(file, 'grace = "30s"', 'grace = "45s"')
    assert "set version = 2" in site.run("policy", "publish", file).stderr
    edit(file, "\nversion = 1", "\nversion = 2")
    assert site.json("policy", "publish", file)["version"] == 2
    edit(file, "\nversion = 2", "\nversion = 1")
    assert site.run("policy", "publish", file).exit_code == 2


def test_init_overwrites_nothing_unasked(site, file):
    outcome = site.run(
        "policy", "init", file.with_name("reference.csv"), "--monitor", MONITOR, "--to", file
    )
    assert (outcome.exit_code, "--force" in outcome.stderr) == (2, True)


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("input", {"numeric_ks_alpha": 2}, "input.numeric_ks_alpha: .* less than 1"),
        ("input", {"numeric_ks_alfa": 0.1}, "input.numeric_ks_alfa: no such key"),
        ("input", {"categories": {}}, "input: categories has no list for 'region'"),
        ("input", {"minimum_live_rows": True}, "input.minimum_live_rows"),
        ("output", {"labels": ["a", "a"]}, "output.labels: 'a' is listed twice"),
        ("output", {"labels": ["__OTHER__"]}, "output: maximum_other_rate is needed"),
        ("window", {"length": "1M"}, "window.length: '1M' is not a duration"),
    ],
)
def test_a_bad_policy_is_refused_with_the_key_and_cause(section, change, message):
    with pytest.raises(BadPolicy, match=message):
        driftseal.fit(payments(100), policy() | {section: policy()[section] | change})
