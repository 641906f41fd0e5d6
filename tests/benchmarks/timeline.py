"""Alerts on real tables in their true order: untouched, and with faults of three windows each.

The first 30 windows of a stretch are the reference, and the next 120 are judged.
"""

import json
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd

import driftseal
from tests.support.machine import SHARED

REFERENCE, JUDGED, LASTS, EVERY = 30, 120, 3, 12


def tables():
    """Each with its name, days in a window, output column, and the stretches' first windows."""
    folder = SHARED / "data/tabular"
    bike = pd.read_csv(folder / "bike/hour.csv.gz")
    bike["ts"] = pd.to_datetime(bike.dteday) + pd.to_timedelta(bike.hr, unit="h")
    bike["weather"] = "w" + bike.weathersit.astype(str)
    bike["busy"] = np.where(bike.cnt > 120, "yes", "no")
    yield (
        "bike",
        bike[["ts", "atemp", "hum", "windspeed", "cnt", "weather", "busy"]],
        2,
        "busy",
        (40, 200),
    )
    air = pd.read_csv(folder / "beijing/pollution.csv.gz")
    air["ts"] = pd.to_datetime(air[["year", "month", "day", "hour"]])
    yield "beijing", air[["ts", "DEWP", "TEMP", "PRES", "Iws", "cbwd"]], 3, None, (230, 420)
    power = pd.read_csv(folder / "elec2/elec.csv.gz")
    power["ts"] = pd.Timestamp("1996-05-07") + pd.to_timedelta(power.index * 30, unit="m")
    power["rose"] = np.where(power["class"] == 1, "up", "down")
    yield "elec2", power[["ts", "nswprice", "nswdemand", "rose"]], 2, "rose", (10, 300)
    yield "flights", pd.read_parquet(folder / "flights/flights.parquet"), 1, None, (125, 212)


def some(column, share, value, random):
    return column.mask(random.random(len(column)) < share, value)


# Each takes a window's column, the reference's, and a generator.
NUMBER_FAULTS = {
    "unit x10": lambda x, known, random: x * 10,
    "unit /100": lambda x, known, random: x / 100,
    "stuck": lambda x, known, random: x * 0 + x.median(),
    "shift 2 sd": lambda x, known, random: x + 2 * known.std(),
    "noise 2 sd": lambda x, known, random: x + random.normal(0, 2 * known.std(), len(x)),
    "20% missing": lambda x, known, random: some(x, 0.2, np.nan, random),
    "10% sentinel": lambda x, known, random: some(x, 0.1, -99_999.0, random),
}
CATEGORY_FAULTS = {
    "one value": lambda x, known, random: some(x, 1, known.value_counts().index[-1], random),
    "renamed": lambda x, known, random: x.replace(known.mode()[0], "renamed"),
    "30% null": lambda x, known, random: some(x, 0.3, None, random),
}
OUTPUT_FAULTS = {
    "one label": CATEGORY_FAULTS["one value"],
    "20% errors": lambda x, known, random: some(x, 0.2, "__ERROR__", random),
}
SLICE_FAULTS = {name: NUMBER_FAULTS[name] for name in ("unit x10", "stuck", "shift 2 sd")}


class Stretch:
    def __init__(self, table, days, output, first):
        numbers = (table.ts - pd.Timestamp(0)) // pd.Timedelta(days=days)
        numbers -= numbers.min() + first
        inside = numbers.between(0, REFERENCE + JUDGED - 1)
        self.rows = table[inside].astype(dict.fromkeys(table.select_dtypes("number"), float))
        self.numbers = numbers[inside]
        self.reference = self.rows[self.numbers < REFERENCE]
        self.days = days
        self.output = output

    def alerts(self, rows):
        """Each with the number of its window."""
        past = driftseal.backtest(
            rows[self.numbers >= REFERENCE],
            reference=self.reference,
            time="ts",
            window=f"{self.days}d",
            output=self.output,
        )
        start = self.rows.ts.min().normalize()
        length = pd.Timedelta(days=self.days)
        return [
            each | {"window": (pd.Timestamp(each["at"]) - start) // length} for each in past.alerts
        ]

    def slices(self):
        """One category or two, with 2% to 10% of the rows."""
        names = list(self.rows.select_dtypes(exclude=["number", "datetime"]))
        groups = [[name] for name in names] + [list(pair) for pair in combinations(names, 2)]
        found = []
        for group in groups:
            shares = self.rows.value_counts(group, normalize=True)
            for values in shares[shares.between(0.02, 0.1)].index:
                found.append(dict(zip(group, values, strict=True)))
        return found

    def rows_of(self, where):
        return (self.rows[list(where)] == pd.Series(where, dtype=object)).all(axis=1)

    def trial(self, faults, columns, places, random):
        """For each incident: its fault, whether it alerted, and whether the slice was right."""
        rows = self.rows.copy()
        incidents = []
        for start in range(REFERENCE + 5, REFERENCE + JUDGED - LASTS, EVERY):
            fault, column, where = (
                each[random.integers(len(each))] for each in (list(faults), columns, places)
            )
            hit = self.numbers.between(start, start + LASTS - 1) & self.rows_of(where)
            before = rows.loc[hit, column]
            after = faults[fault](before, self.reference[column], random)
            if ((before != after) & before.notna()).sum() >= 5:
                rows.loc[hit, column] = after
                incidents.append(
                    (fault, start, "label" if column == self.output else column, where)
                )

        alerts = [alert for alert in self.alerts(rows) if alert["severity"] != "low"]
        for fault, start, feature, where in incidents:
            during = [each for each in alerts if start <= each["window"] < start + LASTS]
            found = [each for each in during if feature in each["features"]]
            truth = self.rows_of(where)
            named = [self.rows_of(each["slice"]) for each in found]
            is_named = any((truth & each).sum() >= 0.7 * (truth | each).sum() for each in named)
            yield fault, feature, bool(found), is_named


def score(stretch, random, seen):
    """Adds this stretch's outcomes to `seen`."""
    untouched = stretch.alerts(stretch.rows)
    waking = {each["window"] for each in untouched if each["severity"] != "low"}
    low = [each for each in untouched if each["severity"] == "low"]
    seen["alerts in 100 windows"].append(100 * len(waking) / JUDGED)
    seen["low alerts in 100 windows"].append(100 * len(low) / JUDGED)

    numbers = list(stretch.rows.select_dtypes("number"))
    categories = [name for name in stretch.rows if name not in (*numbers, "ts", stretch.output)]
    trials = [
        ("numbers", NUMBER_FAULTS, numbers, [{}]),
        ("numbers", NUMBER_FAULTS, numbers, [{}]),
        ("categories", CATEGORY_FAULTS, categories, [{}]),
        ("outputs", OUTPUT_FAULTS, [stretch.output] if stretch.output else [], [{}]),
    ]
    if len(categories) > 1:
        trials += [("slices", SLICE_FAULTS, numbers, stretch.slices())] * 3
    for name, faults, columns, places in trials:
        if columns:
            for _, _, is_caught, is_named in stretch.trial(faults, columns, places, random):
                seen[f"caught in {name}"].append(is_caught)
                if name == "slices":
                    seen["slice named"].append(is_named)
                elif is_caught:
                    seen["slice named wrongly"].append(not is_named)


def main(seed=1):
    random = np.random.default_rng(seed)
    by_table = {}
    for name, table, days, output, firsts in tables():
        seen = defaultdict(list)
        for first in firsts:
            score(Stretch(table, days, output, first), random, seen)
        by_table[name] = {key: np.mean(values) for key, values in seen.items()}
    figures = pd.DataFrame(by_table)
    figures["mean"] = figures.mean(axis=1)
    return {name: column.dropna().round(2).to_dict() for name, column in figures.items()}


if __name__ == "__main__":
    print(json.dumps(main()))
