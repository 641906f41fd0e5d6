import re

import pandas as pd
import pytest
from click.testing import CliRunner

import driftseal
from driftseal.cli import main
from driftseal.policy import Policy
from driftseal.policy.file import render_policy
from tests.support.samples import payments, policy


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def files(tmp_path):
    def save(live, reference=None):
        (payments(1_000) if reference is None else reference).to_csv(
            tmp_path / "reference.csv", index=False
        )
        live.to_csv(tmp_path / "live.csv", index=False)
        return tmp_path / "reference.csv", tmp_path / "live.csv"

    return save


@pytest.mark.parametrize(
    ("live", "code", "words"),
    [
        (payments(500, 1), 0, "No drift in 3 features"),
        (payments(500, 1, shift=2), 1, "Drift in 1 of 3 features"),
        (pd.DataFrame({"other": [1.5, 2]}), 2, "none of the policy's columns: it has 'other'"),
        (payments(3, 1), 3, "No verdict"),
        (payments(0), 3, "no rows"),
        (payments(500, 1).drop(columns="amount"), 3, "The column is absent"),
    ],
)
def test_exit_codes(files, live, code, words):
    outcome = check(*files(live))
    assert (outcome.exit_code, words in outcome.output) == (code, True), outcome.output


def test_a_crash_is_not_taken_for_drift(files, monkeypatch):
    monkeypatch.setattr(driftseal.Baseline, "check", lambda *_: 1 / 0)
    assert check(*files(payments(500))).exit_code == 3


def test_the_table_puts_the_worst_first_and_says_what_changed(files):
    lines = check(
        *files(payments(500, 1, shift=0.6).assign(region="eu", decision="deny"))
    ).stdout.splitlines()
    drifted = [line for line in lines if line.startswith("DRIFT")]
    assert "decision" in drifted[0]
    assert re.search(r"100% are “deny”, up from (19|20|21)%", drifted[0])
    assert "amount" in drifted[-1]


def test_json_is_the_librarys_report(files, tmp_path):
    reference, live = files(payments(500, 1, shift=2))
    expected = (
        driftseal.fit(reference, output="decision", segments=["region"]).check(live).to_json()
    )
    assert (
        check(
            reference, live, "--output", "decision", "--segment", "region", "--json"
        ).stdout.strip()
        == expected
    )
    (tmp_path / "policy.toml").write_text(render_policy(Policy.parse(policy())))
    printed = check(reference, live, "--policy", tmp_path / "policy.toml", "--json").stdout
    assert printed.strip() == driftseal.fit(reference, policy()).check(live).to_json()


def test_the_page_is_self_contained_and_users_text_stays_text(files, tmp_path):
    name, value = "<script>[red]\x1b[2J", "<img src=x>"
    reference, live = (
        payments(500, seed).rename(columns={"region": name}).replace("eu", value) for seed in (0, 1)
    )
    outcome = check(
        *files(live.assign(**{name: value}), reference), "--html", tmp_path / "report.html"
    )
    page = (tmp_path / "report.html").read_text("utf-8")
    assert r"<script>[red]\x1b[2J" in outcome.stdout
    assert "&lt;img src=x&gt;" in page
    assert page.count('class="ds-chart"') >= 3
    assert not re.search(r"<script|<img|<link|https?:|url\(", page)


def test_the_page_never_replaces_a_file_being_read(files):
    reference, live = files(payments(500))
    assert check(reference, live, "--html", live).exit_code == 2
    assert live.read_text().startswith("amount")


def test_a_report_renders_in_a_notebook():
    cell = driftseal.fit(payments(500)).check(payments(500, 1, shift=2))._repr_html_()
    assert "Drift in 1 of 3 features" in cell
    assert "<html" not in cell
