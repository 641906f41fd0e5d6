"""All of a policy's checks, on all of its segments."""

import logging
from dataclasses import replace
from importlib import import_module

import pyarrow as pa

from driftseal.checks.check import Arrays, Check
from driftseal.checks.reading import with_reading
from driftseal.checks.segments import Segments
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadPolicy
from driftseal.contracts.names import WHOLE_WINDOW, CheckName
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result, unmeasured

log = logging.getLogger(__name__)


class Suite:
    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays | None = None) -> None:
        """Fits the reference, unless `prepared` comes from an earlier fit of the same policy and rows."""
        self.policy, self.reference = policy, reference
        self.prepared: Arrays = dict(prepared or {})
        self._segments = Segments(policy)
        self._checks: dict[str, dict[CheckName, Check]] = {}
        for number, (segment, rows) in enumerate(self._segments.cut(reference)):
            self._checks[segment] = {}
            for name in policy.checks:
                check, prefix = _check_class(name), f"{number}/{name}/"
                if prepared is None:
                    arrays = check.prepare(policy, rows)
                    self.prepared |= {prefix + key: array for key, array in arrays.items()}
                else:
                    arrays = {key.removeprefix(prefix): a for key, a in prepared.items() if key.startswith(prefix)}
                self._checks[segment][name] = check(policy, rows, arrays)

    def run(self, window: Window) -> list[Result]:
        by_segment = [
            [
                _measure(name, check, segment, replace(window, rows=rows))
                for name, check in self._checks[segment].items()
            ]
            for segment, rows in self._segments.cut(window.rows)
        ]
        coverage = next((r for r in by_segment[0] if r["check"] == "coverage" and r["segment"] == WHOLE_WINDOW), None)
        if coverage and coverage["control_status"] != "PASS":
            withheld = unmeasured("INSUFFICIENT_DATA", f"no drift in the rows seen, but {coverage['reason']}")
            by_segment = [[r | withheld if r["finding_status"] == "NO_FINDING" else r for r in rs] for rs in by_segment]
        results = [result for results in by_segment for result in with_reading(results)]
        return self._unless_expired(results, window)

    def _unless_expired(self, results: list[Result], window: Window) -> list[Result]:
        """Drift is still reported under an expired policy, but nothing is clean."""
        try:
            self.policy.require_unexpired(window.sealed_at)
        except BadPolicy as error:
            withheld = unmeasured("ERROR", str(error))
            return [r | withheld if r["finding_status"] == "NO_FINDING" else r for r in results]
        return results


def _check_class(name: CheckName) -> type[Check]:
    """Imported on demand: a policy pays only for the methods that it uses."""
    check: type[Check] = import_module(f"driftseal.checks.{name}").CHECK
    return check


def _measure(name: CheckName, check: Check, segment: str, window: Window) -> Result:
    try:
        result = check.measure(window)
    except MemoryError:
        raise  # says nothing about the rows, so the caller may try again
    except Exception as error:  # one broken check must not blind the others
        log.exception("the %s check failed on segment %r", name, segment)
        result = unmeasured("ERROR", f"the check failed with {type(error).__name__}")
    return {"check": name, "segment": segment, "method": check.method, "rows": window.rows.num_rows} | result
