"""False alarms and detection of suggested policies, on other columns and faults than
../shared/peers/quality.py has.

Whole windows are dealt at random to reference and live, so a finding without a fault is false. The
reference is given as a list of windows, and as one table with no times.
"""

import json

import numpy as np
import pandas as pd

import driftseal
from tests.support.machine import SHARED

LIVE_WINDOWS, BROKEN_WINDOWS = 150, 40


def tables():
    """Each with its name and the rows in a window."""
    folder = SHARED / "data/tabular"
    air, bike, power = (
        pd.read_csv(folder / f"{name}.csv.gz")
        for name in ("beijing/pollution", "bike/hour", "elec2/elec")
    )
    census = pd.read_parquet(folder / "employment/employment_MA_reference.parquet")
    yield "beijing air", air[["pm2.5", "cbwd", "Is", "Ir"]], 120
    yield "bike totals", bike[["atemp", "cnt", "weathersit"]].astype({"weathersit": str}), 96
    yield (
        "elec2 early",
        power[["nswprice", "nswdemand", "class"]][:17_424].astype({"class": str}),
        48,
    )
    yield "white wine", pd.read_csv(folder / "wine/winequality-white.csv", sep=";"), 60
    yield "adult", pd.read_csv(folder / "adult/adult.data.gz", header=None).rename(columns=str), 300
    yield "census", census.drop(columns=["id", "year"]), 500


def some(x, share, value, random):
    return x.mask(random.random(len(x)) < share, value)


# Each takes a window's column, the reference's, and a generator.
NUMBER_FAULTS = {
    "unit /100": lambda x, known, random: x / 100,
    "sign flipped": lambda x, known, random: -x,
    "20% mean imputed": lambda x, known, random: some(x, 0.2, known.mean(), random),
    "30% missing": lambda x, known, random: some(x, 0.3, np.nan, random),
    "5% text": lambda x, known, random: some(x.astype(object), 0.05, "error", random),
    "noise 1 sd": lambda x, known, random: x + random.normal(0, known.std(), len(x)),
    "shift 1 sd": lambda x, known, random: x + known.std(),
    "capped at the median": lambda x, known, random: x.clip(upper=known.median()),
}
CATEGORY_FAULTS = {
    "10% new category": lambda x, known, random: some(x, 0.1, "new", random),
    "stuck category": lambda x, known, random: some(x, 1, known.mode()[0], random),
    "15% rarest category": lambda x, known, random: some(
        x, 0.15, known.value_counts().index[-1], random
    ),
}


def score(baseline, reference, live, random):
    def found(window):
        return baseline.check(window).finding_status == "FINDING"

    def broken(window, columns, fault):
        """None when the fault changes nothing."""
        name = random.choice(columns)
        column = fault(window[name], reference[name], random)
        return (
            None
            if column.astype(object).equals(window[name].astype(object))
            else window.assign(**{name: column})
        )

    rates = {"false alarms": np.mean([found(window) for window in live[:LIVE_WINDOWS]])}
    numeric = reference.select_dtypes("number").columns
    for columns, faults in (
        (numeric, NUMBER_FAULTS),
        (reference.columns.difference(numeric), CATEGORY_FAULTS),
    ):
        for name, fault in faults.items() if len(columns) else ():
            windows = (broken(window, columns, fault) for window in live[:BROKEN_WINDOWS])
            rates[name] = np.mean([found(window) for window in windows if window is not None])
    return rates


def main(seed=0):
    random, scores = np.random.default_rng(seed), {"list of windows": {}, "one table": {}}
    for name, frame, size in tables():
        frame = frame.apply(lambda x: x.astype(float if pd.api.types.is_numeric_dtype(x) else str))
        starts = random.permutation(np.arange(0, len(frame) - size + 1, size))
        known, live = (
            [frame[at : at + size] for at in part] for part in (np.sort(starts[::2]), starts[1::2])
        )
        reference = pd.concat(known)
        for way, given in zip(scores, (known, reference), strict=True):
            scores[way][name] = score(driftseal.fit(given), reference, live, random)
    return {way: summary(pd.DataFrame(rates)) for way, rates in scores.items()}


def summary(rates):
    false, caught = rates.loc["false alarms"], rates.drop("false alarms")
    return {
        "false alarms": round(false.mean(), 3),
        "caught": round(caught.mean().mean(), 3),
        "false alarms by table": false.round(3).to_dict(),
        "caught by table": caught.mean().round(2).to_dict(),
        "caught by fault": caught.mean(axis=1).round(2).to_dict(),
    }


if __name__ == "__main__":
    print(json.dumps(main()))
