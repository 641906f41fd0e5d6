"""What each check's section is suggested from. A module here named after a check has `suggest(draft) -> dict`."""

from dataclasses import dataclass, field

import pyarrow as pa

from driftseal.rows.layout import Layout


@dataclass
class Draft:
    rows: pa.Table  # the reference, in the layout of a window
    features: Layout
    alpha: float  # this check's share, for one segment
    reasons: dict[str, str] = field(default_factory=dict)  # by dotted key: why a value was chosen
