"""What the services sign. A document is named by the SHA-256 of its canonical JSON."""

from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, Field, JsonValue

from driftseal.contracts.names import Digest, MonitorName
from driftseal.contracts.windows import Attestation, Counts, Shape, WindowId
from driftseal.policy import Policy
from driftseal.policy.stored_results import StoredResult

Role = Literal["policy", "assembler", "evaluator", "retention"]


class Document(Shape):
    kind: ClassVar[str]
    signed_by: ClassVar[Role]

    def signed_form(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class File(Shape):
    path: str
    sha256: Digest
    size: int


class BaselineRecord(Document):
    """Reference rows, and what the checks prepared from them."""

    kind = "baseline"
    signed_by = "policy"

    rows: File
    row_count: int
    row_digest: Digest
    prepared: File
    # The key's id. Under a new key the same rows get a new digest, and so can be published again.
    signer: str


class Origin(Shape):
    """The monitor file that a policy was made from, by which `apply` knows what has changed."""

    choices: dict[str, JsonValue]
    reference: Digest | None = None  # of the files that it names
    is_accepted: bool = False  # whether a baseline of stored windows has taken their place


class PublishedPolicy(Document):
    """A policy bound to its baseline."""

    kind = "policy"
    signed_by = "policy"

    policy: Policy
    baseline: Digest
    issued_at: AwareDatetime
    origin: Origin | None = None

    def signed_form(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class Offsets(Shape):
    partition: int
    first: int | None
    last: int | None
    closed_at: int


class Manifest(Document):
    """One revision of one window, and its place in the monitor's chain."""

    kind = "manifest"
    signed_by = "assembler"

    window: WindowId
    sequence: int
    previous: Digest | None
    policy: Digest
    files: list[File]
    row_digest: Digest
    counts: Counts
    attestation: Attestation
    offsets: Offsets
    sealed_at: AwareDatetime  # by the log's clock


class VerdictLink(Shape):
    """An earlier verdict of the same monitor."""

    sequence: int
    digest: Digest


class Verdict(Document):
    """Every result for one manifest."""

    kind = "verdict"
    signed_by = "evaluator"

    window: WindowId
    sequence: int
    manifest: Digest
    policy: Digest
    results: list[StoredResult]
    follows: VerdictLink | None = None  # whose memory and waiting rows these results rest on

    def signed_form(self) -> dict[str, Any]:
        """Its results hold no sentences."""
        results = [result.signed_form() for result in self.results]
        return self.model_dump(mode="json", exclude={"results"}) | {"results": results}

    @property
    def has_every_check(self) -> bool:
        """An evaluation that failed gives one result in place of them all."""
        return len(self.results) > 1

    @property
    def pooled_since(self) -> datetime | None:
        """The start of the first earlier window whose rows were judged with this one's."""
        return min(filter(None, (result.pooled_since for result in self.results)), default=None)


class Account(Shape):
    """A monitor's running totals. `open` rows wait in windows that are not sealed yet."""

    counts: Counts
    open: int
    policy: Digest | None
    last_rejected_offsets: dict[str, int]
    timed_out: int = 0  # producers. With any, `lost` is a lower bound.
    lagging: dict[str, int] = {}  # producers that windows wait for: seconds behind or silent


class Tally(Document):
    """The accounts that changed in one partition. The empty name is for records of no monitor."""

    kind = "tally"
    signed_by = "assembler"

    partition: int
    offset: int
    accounts: dict[str, Account]


class Checkpoint(Document):
    """The assembler's state after every record before `offset`."""

    kind = "checkpoint"
    signed_by = "assembler"

    partition: int
    offset: int
    state: File


class Pruning(Document):
    """The rows of these windows were deleted on purpose. Their manifests and verdicts remain."""

    kind = "pruning"
    signed_by = "policy"

    monitor: MonitorName
    number: int
    previous: Digest | None
    pruned_at: AwareDatetime
    manifests: list[Digest]


class Stretch(Shape):
    """Manifests in a row that are gone, with the links that join them to the chain."""

    first: int
    last: int
    previous: Digest | None  # what the first linked to
    head: Digest  # of the last


class Period(Shape):
    since: AwareDatetime
    until: AwareDatetime


class Totals(Shape):
    """Of windows, each by its newest revision."""

    windows: int = 0
    revisions: int = 0  # their manifests beyond the first
    counts: Counts = Field(default_factory=Counts)
    completeness: dict[str, int] = {}
    verdicts: dict[str, int] = {}


class Summary(Document):
    """All that retention has deleted of a monitor. It replaces the summary before it."""

    kind = "summary"
    signed_by = "retention"

    monitor: MonitorName
    number: int
    signed_at: AwareDatetime
    stretches: list[Stretch] = []  # the folded manifests, with their verdicts, in order
    folded_until: AwareDatetime | None = None  # the end of the latest folded window
    totals: Totals = Field(default_factory=Totals)  # of the folded windows
    without_rows: list[Period] = []  # in order. A window that starts in one has lost its rows.


class Bundle(Document):
    """What an exported case holds: a stretch of its monitor's chain, ending in `head`."""

    kind = "bundle"
    signed_by = "policy"

    case: int
    monitor: MonitorName
    segment: str
    check: str
    exported_at: AwareDatetime
    first: int
    last: int
    head: Digest
    verdicts: list[Digest | None]  # from first to last; none where a window was not judged yet
    has_rows: bool = True  # of the windows and of their baselines
    software: str | None = None  # the version that exported it. Release 0.1.0 did not say.
    attachments: list[File] = []  # the case's record, and its summary for people
