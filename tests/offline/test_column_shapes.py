"""Columns as real tables have them: steady ones stay quiet, and a fault in any of them shows."""

import re
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import driftseal
from tests.benchmarks.column_shapes import (
    SHAPES,
    attribute_columns,
    hard_key_columns,
    list_columns,
    measure,
    misleading_columns,
)


def verdict(reference, live, **options):
    return driftseal.fit(reference, **options).check(live).finding_status


def feature(report, name):
    results = report.result("input")["feature_results"]
    return next(result for result in results if result["feature"] == name)


def normal(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


@pytest.mark.parametrize("categories", [1_200, 2_500, 5_000])
def test_two_samples_of_thousands_of_categories_are_alike(categories):
    random = np.random.default_rng(categories)

    def sample(known):
        return {
            "surname": [f"name {chr(97 + n % 26)}{n}" for n in random.integers(known, size=5_000)]
        }

    assert [verdict(sample(categories), sample(categories)) for _ in range(4)] == ["NO_FINDING"] * 4
    assert verdict(sample(categories), sample(categories // 10)) == "FINDING"


def test_a_sentence_about_new_values_gives_their_true_share():
    random = np.random.default_rng(0)
    reference = [f"c{n}" for n in random.integers(95, size=5_000)]
    live = [f"c{n}" for n in random.integers(95, size=999)] + ["NEW"]
    report = driftseal.fit({"code": reference}).check({"code": live})
    sentences = re.findall(r"[^<>]*NEW[^<>]*", report.to_html())
    assert feature(report, "code")["live_unlisted"] == 1
    assert not [text for text in sentences if re.search(r"\d\d(\.\d)?%", text)]
    chart = report.result("input")["charts"]["code"]
    assert chart["live"][chart["categories"].index("__OTHER__")] == 1


def test_probabilities_that_swap_classes_are_found_without_a_label():
    first = np.random.default_rng(0).beta(18, 2, (2, 2_000))
    reference = {"p": np.column_stack([first[0], 1 - first[0]]).tolist()}
    swapped = {"p": np.column_stack([1 - first[1], first[1]]).tolist()}
    steady = {"p": np.column_stack([first[1], 1 - first[1]]).tolist()}
    assert verdict(reference, swapped, probabilities="p") == "FINDING"
    assert verdict(reference, steady, probabilities="p") == "NO_FINDING"


def test_a_number_that_is_nearly_always_zero_is_watched_for_how_often_and_how_much():
    random = np.random.default_rng(0)

    def sparse(rate, amount=1):
        return {"x": (random.random(10_000) < rate) * amount}

    assert verdict(sparse(0.015), sparse(0)) == "FINDING"
    assert verdict(sparse(0.015), sparse(0.015)) == "NO_FINDING"
    amounts = random.lognormal(3, 0.5, 10_000)
    assert verdict(sparse(0.015, amounts), sparse(0.015, amounts * 50)) == "FINDING"


@pytest.mark.parametrize("name", ["order_number", "InvoiceNo", "seq"])
def test_a_rising_key_is_left_out_and_named(name):
    keys = 536_000 + np.random.default_rng(0).integers(0, 4, 4_000).cumsum()
    table = pd.DataFrame({name: keys, "amount": normal(4_000)})
    baseline = driftseal.fit(table[:2_000])
    assert list(baseline.left_out) == [name]
    assert baseline.check(table[2_000:]).finding_status == "NO_FINDING"


def test_a_table_sorted_by_store_shows_that_stores_have_gone():
    def table(stores, seed):
        numbers = np.random.default_rng(seed).integers(stores, size=2_000)
        return {"store_no": np.sort(numbers), "x": normal(2_000, seed)}

    assert verdict(table(5, 0), table(5, 1)) == "NO_FINDING"
    assert verdict(table(5, 0), table(2, 1)) == "FINDING"


def test_the_index_that_pandas_saves_is_no_feature(site, tmp_path):
    table = pd.DataFrame({"amount": normal(12_000)}).query("amount > 0.3")
    table[:2_000].to_csv(tmp_path / "reference.csv")
    table[2_000:].to_csv(tmp_path / "live.csv")
    assert site.run("check", tmp_path / "reference.csv", tmp_path / "live.csv").exit_code == 0


@pytest.mark.parametrize("step", ["D", "MS"])
def test_dates_without_a_time_of_day_give_one_window_each(step):
    dates = pd.date_range("2021-01-01", periods=60, freq=step).repeat(100)
    past = driftseal.backtest(pd.DataFrame({"date": dates, "x": normal(6_000)}))
    assert 30 <= len(past.windows) <= 60
    assert past.cases == []


@pytest.mark.parametrize("library", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_field_of_a_struct_is_a_feature(library):
    def table(seed, shift):
        users = [{"age": age, "plan": "pro"} for age in normal(1_000, seed) + shift]
        return library({"user": users, "x": normal(1_000, seed + 9)})

    report = driftseal.fit(table(0, 0)).check(table(1, 3))
    assert report.result("input")["finding_features"] == ["user.age"]


@pytest.mark.parametrize("name", ["zip", "merchant_id"])
def test_a_declared_category_is_believed(name):
    codes = np.random.default_rng(0).integers(1_000, 1_300, 3_000)
    table = pd.DataFrame({name: pd.Categorical(codes)})
    assert driftseal.fit(table).policy.input.categorical_features == [name]


@pytest.mark.parametrize("library", [pa.table, pd.DataFrame])
def test_bytes_are_categories(library):
    def table(grades):
        return library({"grade": grades * 200})

    assert verdict(table([b"a", b"b"]), table([b"b", b"a"])) == "NO_FINDING"
    assert verdict(table([b"a", b"b"]), table([b"z", b"z"])) == "FINDING"


@pytest.mark.parametrize("columns", [misleading_columns, attribute_columns, list_columns])
def test_a_gross_fault_is_found_in_every_informative_column(columns):
    random = np.random.default_rng(0)
    reference, steady, faulty = (columns(random, 3_000, fault) for fault in (False, False, True))
    for name in reference:
        baseline = driftseal.fit({name: reference[name], "x": normal(3_000)})
        statuses = [
            baseline.check({name: live[name], "x": normal(3_000, 1)}).finding_status
            for live in (steady, faulty)
        ]
        assert statuses == ["NO_FINDING", "FINDING"], name


@pytest.mark.parametrize("lines", [40, 200])
def test_keys_and_dates_of_many_forms_do_not_drift(lines):
    random = np.random.default_rng(0)
    reference = hard_key_columns(random, np.arange(3_000), lines)
    live = hard_key_columns(random, np.arange(3_000, 6_000), lines)
    for name in reference:
        baseline = driftseal.fit({name: reference[name], "x": normal(3_000)})
        assert name in baseline.left_out or name == baseline.policy.columns.time
        report = baseline.check({name: live[name], "x": normal(3_000, 1)})
        assert report.finding_status == "NO_FINDING", name


def test_only_the_presence_of_an_id_is_stored_and_the_rows_own_key_may_be_absent():
    table = attribute_columns(np.random.default_rng(0), 500, False) | {"x": normal(500)}
    keys = {"ticket_ref": np.arange(500), "request_id": [str(uuid.uuid4()) for _ in range(500)]}
    baseline = driftseal.fit(table | keys)
    assert baseline.check(table).finding_status == "NO_FINDING"
    assert "example.com" not in str(baseline.suite.reference.to_pydict())
    assert any("only the presence" in note for note in baseline.notes)


def test_items_that_are_not_watched_are_named():
    baseline = driftseal.fit({"boxes": [[[1.5, 2.5]], []] * 100})
    assert "only their count" in baseline.left_out["boxes"]


def test_thousands_of_copies_under_one_id_are_not_clean_but_a_resent_file_is():
    ordinary = pd.DataFrame({"id": np.arange(1_000), "x": normal(1_000)})
    baseline = driftseal.fit(ordinary, id="id")
    stuck = pd.DataFrame({"id": [-1] * 9_000, "x": 0.5})
    assert baseline.check(pd.concat([ordinary, stuck])).finding_status != "NO_FINDING"
    assert baseline.check(pd.concat([ordinary] * 12)).finding_status == "NO_FINDING"


def test_free_text_is_watched_for_presence_and_length_and_never_kept():
    prompt = "Please tell me, MARKER, at length and in plain words, all about number {}"

    def table(seed, text=prompt):
        numbers = np.random.default_rng(seed).integers(10**6, size=1_000)
        prompts = [text.format(number) if text else None for number in numbers]
        return pd.DataFrame({"prompt": prompts, "x": normal(1_000, seed)})

    baseline = driftseal.fit(table(0))
    assert baseline.check(table(1)).finding_status == "NO_FINDING"
    assert baseline.check(table(1, None)).finding_status == "FINDING"
    assert baseline.check(table(1, "{}?")).finding_status == "FINDING"
    assert "MARKER" not in str(baseline.suite.reference.to_pydict())
    assert "MARKER" not in baseline.policy.model_dump_json()


def test_columns_may_be_named_by_integers():
    table = pd.DataFrame(normal((500, 3)))
    assert driftseal.fit(table, exclude=[0]).policy.input.numeric_features == ["1", "2"]


def test_an_array_of_unlike_columns_is_a_table():
    def people(seed, age=40):
        random = np.random.default_rng(seed)
        columns = [
            random.normal(age, 9, 600).round(),
            random.normal(50_000, 15_000, 600),
            random.random(600) < 0.3,
        ]
        return np.column_stack(columns)

    assert driftseal.fit(people(0)).policy.input is not None
    assert verdict(people(0), people(1)) == "NO_FINDING"
    assert verdict(people(0), people(1, age=50)) == "FINDING"


def test_each_label_of_a_list_has_its_share_watched():
    def answers(seed, rates):
        has = np.random.default_rng(seed).random((1_000, 3)) < rates
        return {"tags": [[tag for tag, on in zip("abc", row, strict=True) if on] for row in has]}

    baseline = driftseal.fit(answers(0, [0.5, 0.3, 0.2]), output="tags")
    assert baseline.check(answers(1, [0.5, 0.3, 0.2])).finding_status == "NO_FINDING"
    assert baseline.check(answers(1, [0.5, 0.3, 0.7])).result("output")["finding_features"] == [
        "label.has:c"
    ]


def test_a_daily_cycle_follows_the_zone_across_a_change_of_clocks():
    hours = pd.date_range("2026-02-08", "2026-03-22", freq="h", tz="America/New_York")
    times = hours.repeat(150)
    at_work = (times.hour >= 9) & (times.hour < 17)
    history = pd.DataFrame({"time": times, "x": normal(len(times)) + 3 * at_work})
    assert (
        driftseal.backtest(history, reference_windows=21 * 24, window="1h", cycle="1d").cases == []
    )


def test_independent_rows_with_many_categories_are_not_called_alike():
    for seed in range(5):
        codes = np.random.default_rng(seed).integers(200, size=5_000)
        baseline = driftseal.fit({"code": [f"c{code}" for code in codes]})
        assert not [note for note in baseline.notes if "alike" in note]


@pytest.mark.parametrize(
    "form", [pl.LazyFrame, lambda columns: pd.DataFrame(columns).to_dict("records")]
)
def test_other_forms_of_a_table_are_read(form):
    assert verdict(form({"x": normal(500)}), form({"x": normal(500, 1) + 2})) == "FINDING"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_generated_tables_are_quiet_and_their_faults_are_found(shape):
    figures = measure(shape, tables=8)
    assert figures["holds"], figures
    assert figures["alarms"] <= 1, figures
