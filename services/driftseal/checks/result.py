"""One check's result on one segment of one window."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Self

from pydantic import AwareDatetime, PlainSerializer, model_validator
from typing_extensions import TypedDict

from driftseal.checks.cause import Cause, most_important_first
from driftseal.checks.reasons import RecordedText
from driftseal.checks.sampled import Sampled
from driftseal.checks.shift_pattern import ShiftPattern
from driftseal.checks.statement import AnyStatement, Figures, Statement, dump_statement, joined
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.spelling import counted

ControlStatus = Literal["PASS", "INSUFFICIENT_DATA", "ERROR"]
FindingStatus = Literal["FINDING", "NO_FINDING", "UNKNOWN"]

_WORST_LAST: tuple[ControlStatus, ...] = ("PASS", "INSUFFICIENT_DATA", "ERROR")
_SENTENCES = {"reason", "readings", "reading", "sampling"}


class Chart(TypedDict):
    """Counts of rows on each side: for each category, or for each bin between `edges`."""

    reference: list[int]
    live: list[int]
    categories: NotRequired[list[str]]
    edges: NotRequired[list[float]]  # the first and last bins lie outside them


class FeatureFigures(TypedDict, total=False):
    """One column against its reference, under the standard's keys."""

    feature: str
    kind: Literal["numeric", "categorical"]
    finding: bool
    failed_tests: list[str]
    corrected_p_value: float  # of a feature that drifted
    within_ordinary: bool  # chance does not explain its change, but ordinary windows show as much
    ordinary_tests: list[str]  # of a feature that drifted: other tests of which that is true
    state: Literal["INSUFFICIENT_DATA", "ERROR"]  # absent when it was measured
    missing_rate_delta: float
    invalid_rate_delta: float
    live_missing: int
    live_invalid: int
    p_value: float
    # Of numbers
    reference_observed: int
    live_observed: int
    ks_statistic: float
    corrected_alpha: float | None
    # Of categories
    jensen_shannon_distance: float
    most_changed: str
    live_respelled: int
    live_unlisted: int
    unlisted_values: dict[str, int]
    not_in_policy: list[str]


Change = Literal["moved", "steady", "unknown"]


class Movement(NamedTuple):
    """What one result shows of the kind of shift."""

    inputs: Change | None = None  # None if the check does not watch them
    outputs: Change | None = None
    class_balance_moved: bool = False
    classes_alike: bool | None = None
    has_unfamiliar_rows: bool = False
    # Whether something changed beyond chance, but no more than in ordinary windows.
    inputs_within_ordinary: bool = False
    outputs_within_ordinary: bool = False


class Fault(NamedTuple):
    """One thing that is wrong with one feature."""

    feature: str
    kind: str  # such as "missing", "stuck" or "values"
    effect: float
    p_value: float  # corrected for all of the check's tests
    where: tuple[str, ...] = ()  # the terms of its slice
    is_further: bool = False  # it is new, though the same feature has the same kind of fault


class Pool(Figures):
    """The rows of thin windows, which are judged together."""

    since: AwareDatetime  # the start of the first
    rows: int
    needed: int  # for the next try
    policy_version: int  # another may keep other columns


class Result(Figures):
    """A check's subclass adds its own figures. Only the fields that were given are written."""

    check: str = ""
    segment: str = WHOLE_WINDOW
    method: str = ""
    rows: int = 0
    sample: Sampled | None = None
    """Only where the rows were too many to hold at once."""

    control_status: ControlStatus = "INSUFFICIENT_DATA"
    finding_status: FindingStatus = "UNKNOWN"
    finding_features: list[str] = []
    """What drifted. It is named, and routed, even when the check as a whole is UNKNOWN."""
    reasons: list[AnyStatement] = []
    """Why it is UNKNOWN."""

    pool: Pool | None = None
    """The rows that wait to be judged with the next window's."""
    pooled_since: AwareDatetime | None = None
    """The start of the first earlier window whose rows were judged with this one's."""

    effect: float | None = None
    effects: dict[str, float] = {}
    alpha: float | None = None
    corrected_p_value: float | None = None
    explanations: dict[str, AnyStatement] = {}
    charts: dict[str, Chart] = {}
    causes: list[Cause] = []
    """What explains its findings, the most important first."""
    model_revisions: dict[str, int] = {}
    """In a window's first result: the rows of its commonest model revisions."""

    shift: str | None = None
    shift_explanation: (
        Annotated[ShiftPattern | AnyStatement, PlainSerializer(dump_statement)] | None
    ) = None
    """A `ShiftPattern`, or the text that 0.1.0 recorded."""

    @model_validator(mode="before")
    @classmethod
    def _without_sentences(cls, stored: Any) -> Any:
        """Sentences are made anew from codes. Release 0.1.0 wrote no codes, so its text is kept."""
        if not isinstance(stored, dict) or not stored.keys() & _SENTENCES:
            return stored
        fields = dict(stored)
        fields.pop("sampling", None)
        if "reason" in fields:
            fields.setdefault("reasons", [RecordedText(text=fields.pop("reason"))])
        if "reading" in fields:
            fields.setdefault("shift_explanation", RecordedText(text=fields.pop("reading")))
        if isinstance(fields.get("readings"), dict):
            texts = fields.pop("readings")
            recorded = {name: RecordedText(text=text) for name, text in texts.items()}
            fields.setdefault("explanations", recorded)
        return fields

    def concluded(self, drifted: Iterable[str] = (), reasons: Sequence[Statement] = ()) -> Self:
        """A copy with its statuses. Any reason makes it UNKNOWN."""
        features = sorted(set(drifted))
        if not reasons:
            status = "FINDING" if features else "NO_FINDING"
            return self.but(control_status="PASS", finding_status=status, finding_features=features)
        is_error = any(reason.is_error for reason in reasons)
        return self.but(
            control_status="ERROR" if is_error else "INSUFFICIENT_DATA",
            finding_status="UNKNOWN",
            finding_features=features,
            reasons=list(reasons),
        )

    # As JSON

    def signed_form(self) -> dict[str, Any]:
        """Codes and figures, and no sentence."""
        return self.model_dump(mode="json", exclude_unset=True)

    def shown_form(self) -> dict[str, Any]:
        """The signed form, with the sentences `reason`, `readings`, `reading` and `sampling`."""
        shown = self.signed_form()
        if self.reasons:
            shown["reason"] = self.reason
        if "explanations" in shown:
            shown["readings"] = {name: self.explain(name) for name in self.explanations}
        if self.shift_explanation:
            shown["reading"] = self.shift_explanation.sentence()
        if self.sample:
            shown["sampling"] = self.sample.sentence()
        return shown

    # In words

    @property
    def reason(self) -> str | None:
        return joined(self.reasons) or None

    @property
    def is_waiting(self) -> bool:
        """Whether it is UNKNOWN only for reasons that are expected, and pass by themselves."""
        return bool(self.reasons) and all(reason.is_waiting for reason in self.reasons)

    @property
    def worst_first(self) -> list[str]:
        """The features that drifted."""
        return sorted(self.finding_features, key=lambda name: -self.effects.get(name, 0))

    def explain(self, feature: str) -> str | None:
        explanation = self.explanations.get(feature)
        return explanation.sentence() if explanation else None

    # What a check's subclass may override

    def headline(self) -> str:
        """The first sentence of a case, for a result in which something drifted."""
        worst, *others = self.worst_first
        if others:
            return f"{worst} drifted, with {counted(len(others), 'other feature')}."
        return f"{worst} drifted."

    def faults(self) -> list[Fault]:
        """What is wrong with each feature that drifted, the worst first."""
        p_value = self.corrected_p_value or 0.0
        return [
            Fault(name, "values", self.effects.get(name, self.effect or 0.0), p_value)
            for name in self.worst_first
        ]

    def narrowed(self, features: Sequence[str], places: Sequence[Sequence[str]]) -> Self:
        """A copy that tells only of these features. `places` are the slices of their faults."""
        causes = [cause for cause in self.causes if cause.feature in features]
        return self.but(finding_features=list(features), causes=causes)

    @property
    def is_carried(self) -> bool:
        """Whether the next window's result depends on this one."""
        return self.is_waiting

    def agrees_with(self, replayed: "Result") -> bool:
        """Whether a replay that is not exactly equal still confirms this result."""
        return False

    def movement(self) -> Movement:
        """What this result adds to the kind of shift that its segment shows."""
        return Movement()

    @property
    def least_p_value(self) -> float | None:
        """How sure the result is, for a person to read."""
        return self.corrected_p_value

    @property
    def feature_figures(self) -> Mapping[str, FeatureFigures]:
        """The standard's figures for each feature, by name."""
        return {}

    @property
    def absent_features(self) -> Sequence[str]:
        """The declared features that the window has no column for."""
        return ()

    def columns_of(self, feature: str) -> Sequence[str]:
        """The names that the feature's own column may have in a window, if it has one."""
        return ()

    def change(self, drifted: Iterable[str]) -> Change:
        """Of the inputs or of the outputs, given those of their features that drifted."""
        if list(drifted):
            return "moved"
        return "steady" if self.control_status == "PASS" else "unknown"


def least_p_value(tests: Iterable[tuple[bool, float]]) -> float | None:
    """Among the tests that found drift, or else among all. Each is (found drift, p-value)."""
    ranked = min(((not found, p_value) for found, p_value in tests), default=None)
    return ranked[1] if ranked else None


def causes_of(results: Iterable[Result]) -> list[Cause]:
    """Of one window, the most important first. A segment adds only what the whole has not."""
    causes: list[Cause] = []
    in_whole = set()
    for result in results:
        if result.segment == WHOLE_WINDOW:
            in_whole |= {(result.check, cause.feature) for cause in result.causes}
            causes += result.causes
        else:
            causes += [own for own in result.causes if (result.check, own.feature) not in in_whole]
    return most_important_first(causes)


def model_revisions(results: Iterable[Result]) -> dict[str, int]:
    """Of one window."""
    return next((result.model_revisions for result in results if result.model_revisions), {})


def finding_status(results: Iterable[Result]) -> FindingStatus:
    """Of several results together."""
    statuses = set()
    for result in results:
        if result.finding_features or result.finding_status == "FINDING":
            return "FINDING"
        statuses.add(result.finding_status)
    return "NO_FINDING" if statuses == {"NO_FINDING"} else "UNKNOWN"


def control_status(results: Iterable[Result]) -> ControlStatus:
    """The worst among several results."""
    statuses = [result.control_status for result in results]
    return max(statuses, key=_WORST_LAST.index, default="INSUFFICIENT_DATA")
