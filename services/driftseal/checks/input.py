"""Drift in the features: AID-D-002.001-G001."""

import pyarrow as pa

from driftseal.checks.categorical import Categories, CategoryRule, commonest
from driftseal.checks.check import Arrays, Check
from driftseal.checks.numeric import Histogram, Numbers
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.input import InputPolicy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.detectors.ks import ks_test
from driftseal.rows import layout
from driftseal.rows.vocabulary import ValueCounts, Vocabulary


class InputCheck(Check):
    method = "input/1"

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.input
        self._policy, self._reference_rows = policy.input, reference.num_rows
        self._columns = {name: layout.numeric(name) for name in policy.input.numeric_features}
        self._columns |= {name: layout.categorical(name) for name in policy.input.categorical_features}
        present = set(reference.schema.names)
        self._features = {
            name: (_Numeric if column == layout.numeric(name) else _Categorical)(policy.input, name, reference[column])
            for name, column in self._columns.items()
            if column in present
        }

    def measure(self, window: Window) -> Result:
        policy, rows = self._policy, window.rows
        head = {
            "schema_version": "aidefend.input_drift.v1",
            "policy_version": policy.policy_version,
            "reference_rows": self._reference_rows,
            "live_rows": rows.num_rows,
        }
        for side, count, needed in (
            ("reference", self._reference_rows, policy.minimum_reference_rows),
            ("window", rows.num_rows, policy.minimum_live_rows),
        ):
            if count < max(1, needed):
                reason = f"the {side} has {count:,} of the {max(1, needed):,} rows needed"
                return head | unmeasured("INSUFFICIENT_DATA", reason)

        present, features, charts = set(rows.schema.names), [], {}
        for name, feature in self._features.items():
            if self._columns[name] in present:
                result, charts[name] = feature.measure(rows[self._columns[name]])
                features.append({"feature": name} | result)
        absent = sorted(self._columns.keys() - charts.keys())
        sizes = ("ks_statistic", "jensen_shannon_distance", "missing_rate_delta", "invalid_rate_delta")
        effects = {feature["feature"]: max(feature.get(size, 0.0) for size in sizes) for feature in features}
        head |= {"effect": max(effects.values(), default=0.0), "effects": effects}
        return head | _status(features, absent) | {"feature_results": features, "charts": charts}


def _status(features: list[Result], absent: list[str]) -> Result:
    drifted = [feature["feature"] for feature in features if feature.get("finding")]
    if absent:
        status = unmeasured("INSUFFICIENT_DATA", "required feature columns missing", drifted)
        return status | {"missing_columns": absent}
    if names := [feature["feature"] for feature in features if feature.get("state") == "ERROR"]:
        return unmeasured("ERROR", f"values that the policy does not list, in {', '.join(names)}", drifted)
    if names := [feature["feature"] for feature in features if "state" in feature]:
        return unmeasured("INSUFFICIENT_DATA", f"too few usable values in {', '.join(names)}", drifted)
    return measured(drifted)


def _gaps(
    policy: InputPolicy, reference: Numbers | ValueCounts, reference_rows: int, live: Numbers | ValueCounts, rows: int
) -> tuple[Result, bool]:
    """The figures on missing and invalid values, and whether they moved too far."""
    missing = live.missing / rows - reference.missing / reference_rows
    invalid = live.invalid / rows - reference.invalid / reference_rows
    figures = {
        "missing_rate_delta": round(abs(missing), 6),
        "invalid_rate_delta": round(abs(invalid), 6),
        "live_missing": live.missing,
        "live_invalid": live.invalid,
    }
    return figures, max(abs(missing), abs(invalid), abs(missing + invalid)) > policy.maximum_missing_rate_delta


class _Numeric:
    def __init__(self, policy: InputPolicy, name: str, reference: pa.ChunkedArray) -> None:
        self._policy, self._rows = policy, len(reference)
        self._reference = Numbers.of(reference.to_numpy())
        self._histogram = Histogram(self._reference)

    def measure(self, column: pa.ChunkedArray) -> tuple[Result, Result]:
        policy, reference, live = self._policy, self._reference, Numbers.of(column.to_numpy())
        result, gaps_moved = _gaps(policy, reference, self._rows, live, len(column))
        result |= {
            "kind": "numeric",
            "reference_observed": len(reference.observed),
            "live_observed": len(live.observed),
        }
        if min(len(reference.observed), len(live.observed)) < max(1, policy.minimum_observed_values or 0):
            # The standard leaves an empty column's missingness unjudged.
            result |= {
                "state": "INSUFFICIENT_DATA",
                "finding": gaps_moved and policy.minimum_observed_values is not None,
            }
        else:
            distance, p_value = ks_test(reference.observed, live.observed)
            alpha = policy.numeric_ks_alpha / len(policy.numeric_features)
            result |= {
                "ks_statistic": round(distance, 6),
                "p_value": round(p_value, 8),
                "corrected_alpha": alpha,
                "finding": gaps_moved or (p_value < alpha and distance >= (policy.minimum_ks_distance or 0)),
            }
        return result, self._histogram.chart(live)


class _Categorical:
    def __init__(self, policy: InputPolicy, name: str, reference: pa.ChunkedArray) -> None:
        self._policy, self._rows = policy, len(reference)
        alpha = policy.categorical_alpha and policy.categorical_alpha / len(policy.categorical_features)
        rule = CategoryRule(policy.categorical_js_threshold, alpha, policy.maximum_other_rate)
        self._categories = Categories(
            Vocabulary(policy.categories[name], bool(policy.ignore_spelling)), rule, reference
        )

    def measure(self, column: pa.ChunkedArray) -> tuple[Result, Result]:
        categories = self._categories
        live = categories.vocabulary.count(column)
        result, gaps_moved = _gaps(self._policy, categories.reference, self._rows, live, len(column))
        result |= {"kind": "categorical", "finding": gaps_moved}
        if comparison := categories.compare(live):
            result["jensen_shannon_distance"] = round(comparison.distance, 6)
            result["finding"] |= comparison.drifted
            if comparison.p_value is not None:
                result["p_value"] = round(comparison.p_value, 8)
        else:
            result["state"] = "INSUFFICIENT_DATA"
        if live.unlisted:
            result |= {"live_unlisted": sum(live.unlisted.values()), "unlisted_values": commonest(live.unlisted)}
        if unlisted := categories.unlisted(live):
            result |= {"state": "ERROR", "not_in_policy": unlisted}
        return result, categories.chart(live)


CHECK = InputCheck
