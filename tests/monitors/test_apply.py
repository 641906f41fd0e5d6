"""`driftseal apply`, on simulated traffic."""

import pytest

import driftseal
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.time import DAY, now
from driftseal.infra.broker.embedded import EmbeddedLog
from driftseal.producer.declaration import published_declaration
from tests.support.samples import MONITOR, payments


def actions(outcomes):
    return {name: (each["action"], each["version"]) for name, each in outcomes.items()}


def test_it_publishes_what_changed_and_nothing_the_second_time(repository):
    repository.declare()
    repository.declare(monitor="other", name="other.toml")
    assert actions(repository.apply()) == {MONITOR: ("created", 1), "other": ("created", 1)}
    stored = repository.stored()
    repository.declare("# Only a comment is new.")
    assert actions(repository.apply()) == {MONITOR: ("unchanged", 1), "other": ("unchanged", 1)}
    assert repository.stored() == stored

    repository.declare('window = "5m"')
    outcomes = repository.apply()
    assert actions(outcomes) == {MONITOR: ("changed", 2), "other": ("unchanged", 1)}
    assert "window.length: 1h -> 5m" in outcomes[MONITOR]["differences"]

    payments(900, seed=5).to_csv(repository.site.folder / "reference.csv", index=False)
    assert (
        "A baseline of 900 rows replaces one of 2,000."
        in repository.apply()["other"]["differences"]
    )
    assert repository.site.run("verify", "--store-only").exit_code == 0


def test_it_gives_the_policy_that_policy_init_suggests(repository):
    repository.declare('segments = ["region"]\nalpha = 0.02')
    repository.apply()
    site = repository.site
    options = ["--output", "decision", "--segment", "region", "--alpha", "0.02"]
    options += ["--monitor", MONITOR, "--to", site.folder / "policy.toml"]
    suggested = site.json("policy", "init", site.folder / "reference.csv", *options)["policy"]
    assert site.json("policy", "show", MONITOR)["policy"] == suggested


def test_defaults_are_shared_and_a_file_overrides_them(repository):
    defaults = """
        window = "10m"
        exclude = ["absent_here"]
        labels = {team = "risk", tier = "2"}
        features.absent_here.minimum_distance = 0.5
        policy.window.grace = "5s"
        policy.output.numbers.alpha = 0.001
    """
    repository.write(defaults, "defaults.toml")
    repository.declare('labels.tier = "1"\ncategorical = ["amount"]\npolicy.alarm = false')
    repository.declare('schedule = "1d"\nnumeric = ["absent_here"]', "job", "job.toml")
    notes = repository.apply()[MONITOR]["notes"]
    policy = repository.policy()
    assert policy.labels == {"team": "risk", "tier": "1"}
    assert (policy.window.length, policy.window.grace) == (600_000_000, 5_000_000)
    assert "amount" in policy.input.categorical_features
    assert policy.alarm is None
    assert any("[policy.output.numbers] has no effect" in note for note in notes)
    assert repository.policy("job").window.clock == "run"
    alone = repository.site.json("apply", repository.folder / "checkout.toml")
    assert alone["monitors"][0]["action"] == "unchanged"


def test_an_override_loosens_one_feature_and_no_other(repository):
    reference = payments(4_000).assign(fee=lambda rows: payments(4_000, seed=1)["amount"])
    reference.to_csv(repository.site.folder / "reference.csv", index=False)
    repository.declare("[features.amount]\nminimum_distance = 0.4")
    repository.apply()
    baseline = driftseal.fit(reference, repository.policy())

    def drifted(shift):
        fee = payments(2_000, seed=3, shift=shift)["amount"]
        report = baseline.check(payments(2_000, seed=2, shift=shift).assign(fee=fee))
        return next(each["finding_features"] for each in report.results if each["check"] == "input")

    assert drifted(0.7) == ["fee"]
    assert drifted(2) == ["amount", "fee"]


@pytest.mark.parametrize("basis", ['learn = "1d"', 'reference = "../reference.csv"'])
def test_exclude_wins_over_the_lists_in_the_defaults(repository, basis):
    defaults = 'numeric = ["amount", "absent"]\ncategorical = ["region"]\nsegments = ["decision"]'
    repository.write(defaults, "defaults.toml")
    repository.write(f'monitor = "{MONITOR}"\n{basis}\nexclude = ["region", "absent", "decision"]')
    repository.apply()
    collected = repository.policy().layout
    assert (collected.numeric, collected.categorical) == (("amount",), ())


def test_a_learning_monitor_stores_no_outputs_that_are_switched_off(repository):
    repository.write(f'monitor = "{MONITOR}"\nlearn = "1d"\nnumeric = ["a"]\npolicy.output = false')
    repository.apply()
    assert not repository.policy().layout.output


def test_a_feature_removed_from_a_job_is_declared_only_while_its_run_may_last(
    repository, monkeypatch
):
    def declared():
        return published_declaration(repository.site.archive, MONITOR).declaration.layout

    for more in ("", 'exclude = ["region"]'):
        repository.declare(f'schedule = "1d"\n{more}')
        repository.apply()
    assert "region" in declared().categorical
    monkeypatch.setattr("driftseal.producer.declaration.now", lambda: now() + 7 * DAY)
    assert "region" not in declared().categorical


@pytest.mark.parametrize("stop", ["pause", "retire"])
def test_publishing_a_policy_does_not_bring_a_stopped_monitor_back(repository, stop):
    site = repository.site
    file = site.folder / "policy.toml"
    site.json("policy", "init", site.folder / "reference.csv", "--monitor", MONITOR, "--to", file)
    site.json("policy", "publish", file)
    site.json(stop, MONITOR)
    file.write_text(file.read_text().replace("version = 1", "version = 4"))
    assert f"run `driftseal resume {MONITOR}`" in site.run("policy", "publish", file).stderr
    site.json("resume", MONITOR)
    site.json("policy", "publish", file)
    assert repository.policy().version == 4


def test_a_name_in_the_defaults_must_match_some_monitor_of_the_folder(repository):
    text = 'exclude = ["region", "SXE"]\n[features.AGE]\nminimum_distance = 0.5'
    repository.write(text, "defaults.toml")
    repository.declare()
    problems = repository.site.run("apply", repository.folder).stderr
    assert "defaults.toml:1: exclude: no monitor of this folder has 'SXE'" in problems
    assert "defaults.toml:2: features.AGE: no monitor of this folder has 'AGE'" in problems
    assert "region" not in problems

    repository.write('monitor = "other"\nlearn = "1d"\nnumeric = ["AGE", "SXE"]', "other.toml")
    assert "Numeric: amount." in repository.apply()[MONITOR]["differences"]
    repository.declare("alpha = 0.05")
    assert actions(repository.apply()) == {MONITOR: ("changed", 2), "other": ("unchanged", 1)}


def test_misnamed_defaults_are_recognised(repository):
    repository.write("alpha = 0.05", "default.toml")
    assert "meant to be defaults.toml?" in repository.site.run("apply", repository.folder).stderr


def test_a_retired_monitor_cannot_be_paused_or_sent_a_file(repository):
    repository.declare()
    repository.apply()
    site = repository.site
    site.json("retire", MONITOR)
    for command in (["pause"], ["send", site.folder / "reference.csv", "--monitor"]):
        assert f"{MONITOR} is retired" in site.run(*command, MONITOR).stderr
    assert repository.policy().stopped == "retired"


GOOD = 'monitor = "bad"\nreference = "../reference.csv"\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GOOD + 'windw = "1h"', "z.toml:3: windw: no such key; is it window?"),
        (GOOD + 'numeric = [\n"amount",\n]\nwindow = "soon"', "z.toml:6: window: 'soon' is not"),
        ('monitor = "bad"\n\nreference = "absent.csv"', "z.toml:3: reference: there is no file"),
        (GOOD.replace("bad", MONITOR), f"z.toml:1: monitor: {MONITOR} is also in"),
        (GOOD + 'output = "decison"', "z.toml:3: output: there is no column 'decison'"),
        (GOOD + 'numeric = ["age"]', "z.toml:3: numeric: there is no column 'age'"),
        (GOOD + "[features.amont]\nminimum_distance = 0.1", "z.toml:3: features.amont: there is"),
        (GOOD + "[features.amount]\ndistance = 0.1", "z.toml:4: features.amount.distance: no"),
        (GOOD + "[policy.input]\n\nminimum = 1", "z.toml:5: policy.input.minimum: no such key"),
        (GOOD + "policy.version = 7", "z.toml:3: policy.version: this key cannot be set"),
        (GOOD + "policy.severity.high = 0.9", "z.toml:3: policy: bad policy: severity: medium"),
        (GOOD + "policy.expires = 2020-01-01T00:00:00Z", "z.toml:3: policy: version 1 of the"),
        (GOOD + 'schedule = "0 25 * * *"', "z.toml:3: schedule: '0 25 * * *' is not a cron"),
        (GOOD + 'schedule = "1d"\nwindow = "1h"', "z.toml:4: window: a job with a schedule"),
        (GOOD + "window = ", "z.toml:3: this is not TOML: Invalid value"),
        ('monitor = "bad"', "z.toml:1: reference: name a file, or learn"),
        ('monitor = "bad"\nlearn = "1d"', "z.toml:2: learn: list the features"),
        (
            'monitor = "bad"\nlearn = "1d"\nnumeric = ["a"]\n[policy.input.overrides.b]',
            "z.toml:4: policy.input.overrides.b: there is no such feature",
        ),
        ("", "z.toml:1: monitor: this key is needed"),
        ("#" * 70_000, "z.toml: a monitor file may have 64,000 bytes"),
    ],
    ids=lambda value: value[:60] if value.startswith("z.") else "",
)
def test_one_mistake_stops_every_monitor_and_is_named_by_file_and_line(repository, text, expected):
    repository.declare()
    repository.write(text, "z.toml")
    stored = repository.stored()
    outcome = repository.site.run("apply", repository.folder)
    assert outcome.exit_code == 2
    assert expected in outcome.stderr
    assert repository.stored() == stored


def test_it_shows_its_progress(repository):
    repository.declare()
    repository.declare(monitor="other", name="other.toml")
    assert repository.site.run("apply", repository.folder).stderr.splitlines() == [
        "Comparing 2 monitors with what is published",
        f"Fitting 1 of 2: {MONITOR}",
        "Fitting 2 of 2: other",
    ]


def test_all_mistakes_show_at_once_and_one_in_the_defaults_once(repository):
    repository.write("\nalpha = 0.01\nalfa = 0.01", "defaults.toml")
    repository.declare("colour = 1")
    repository.declare(monitor="other", name="other.toml")
    lines = repository.site.run("apply", repository.folder).stderr.splitlines()
    places = sorted(line.split(": ")[0].rpartition("/")[2] for line in lines[:-1])
    assert places == ["checkout.toml:4", "defaults.toml:2"]


def test_a_version_that_the_log_missed_is_announced_by_the_next_run(repository, monkeypatch):
    def refuse(_):
        raise Unavailable("the log is down")

    repository.declare()
    with monkeypatch.context() as patch:
        patch.setattr(EmbeddedLog, "writer", refuse)
        assert repository.site.run("apply", repository.folder).exit_code == 2
    assert actions(repository.apply()) == {MONITOR: ("announced", 1)}
    assert actions(repository.apply()) == {MONITOR: ("unchanged", 1)}


@pytest.mark.slow
def test_a_dry_run_says_what_would_have_alerted_and_writes_nothing(repository):
    repository.declare(
        'clock = "event"\npolicy.breaks = false\nfeatures.amount.minimum_distance = 0.9'
    )
    repository.apply()
    with repository.site.threads():
        repository.send_hours(range(3))
        repository.send_hours(range(3, 5), shift=0.8)
    repository.declare('clock = "event"')
    stored = repository.stored()
    rehearsal = repository.apply("--dry-run")[MONITOR]["rehearsal"]
    assert rehearsal["windows"] == 5
    [alert] = rehearsal["alerts"]
    assert (alert["at"], alert["features"]) == ("2026-03-01 03:00", ["amount"])
    assert rehearsal["published_alerts"] == 0
    words = repository.site.run("apply", repository.folder, "--dry-run").stdout
    assert "input.overrides: removed" in words
    assert "In 5 stored windows it would have raised" in words
    assert repository.stored() == stored


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('window =\u00a0"1h"', ":4: this is not TOML: Invalid value, at a no-break space"),
        ("window = \u201c1h\u201d", ":4: this is not TOML: Invalid value, at a left double"),
        ("```", ":4: this is not TOML: Invalid statement, at '```'"),
        ('alpha = "0.01"', ":4: alpha: Input should be a valid number, without quotes"),
        ('score = ""', ":4: score: name a column"),
    ],
)
def test_what_pasting_and_typing_do_to_a_file_is_named(repository, line, cause):
    repository.declare(f"{line}\n")
    assert f"checkout.toml{cause}" in repository.site.run("apply", repository.folder).stderr


def test_a_file_in_another_encoding_is_told_to_be_saved_anew(repository):
    (repository.folder / "checkout.toml").write_text('monitor = "a"', encoding="utf-16")
    assert "it is not UTF-8" in repository.site.run("apply", repository.folder).stderr


def test_names_are_found_as_windows_and_macos_spell_them(repository):
    (repository.site.folder / "reference.csv").rename(repository.site.folder / "r\u00e9f.csv")
    repository.write(f'monitor = "{MONITOR}"\nreference = "../re\u0301f.csv"', "Checkout.TOML")
    repository.write('labels.team = "risk"', "Defaults.TOML")
    assert repository.apply()[MONITOR]["action"] == "created"
    assert repository.policy().labels == {"team": "risk"}
