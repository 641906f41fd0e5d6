"""Envelopes of many monitors, packed together, against a reading of one envelope at a time."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftseal.contracts.avro import ENVELOPE
from driftseal.rows.layout import Layout, stack
from driftseal.rows.packing import pack, unpack
from tests.support.samples import envelope

NAMES = st.sampled_from(["a", "b", "ab", "", "é"])
DECLARED = st.lists(NAMES, unique=True).map(tuple)
LAYOUTS = st.builds(Layout, DECLARED, DECLARED, output=st.booleans(), embedding=st.booleans())
OUTPUTS = st.fixed_dictionaries(
    {"outcome": st.just("ANSWER"), "label": st.none() | NAMES, "score": st.just(0.5)}
)
FIELDS = st.fixed_dictionaries(
    {
        "numeric": st.dictionaries(NAMES, st.none() | st.floats(-9, 9)),
        "categorical": st.dictionaries(NAMES, st.none() | NAMES),
        "invalid": st.lists(NAMES, max_size=1),
        "output": st.none() | OUTPUTS,
        "embedding": st.none() | st.just({"extractor": "e", "vector": b"\0\0\0\0"}),
        "trace_id": st.none() | NAMES,
    }
)


def cells_of(fields, keep):
    """The cells that one envelope supplies, with None for a missing number."""
    cells = {}
    for kind, invalid in (("numeric", math.inf), ("categorical", "__INVALID__")):
        given = fields[kind] | dict.fromkeys(fields["invalid"], invalid)
        if kind == "categorical":
            given |= {name: value for name, value in fields[kind].items() if value is not None}
        cells |= {
            f"{kind}.{name}": value for name, value in given.items() if name in getattr(keep, kind)
        }
    optional = {"trace_id": fields["trace_id"]}
    if keep.output and fields["output"]:
        optional |= {f"output.{name}": fields["output"][name] for name in ("label", "score")}
    if keep.embedding and fields["embedding"]:
        optional |= {f"embedding.{name}": value for name, value in fields["embedding"].items()}
    return cells | {name: value for name, value in optional.items() if value is not None}


@given(
    st.lists(LAYOUTS, min_size=3, max_size=3),
    st.lists(
        st.lists(st.tuples(st.integers(0, 3), FIELDS), min_size=1, max_size=8),
        min_size=1,
        max_size=3,
    ),
)
def test_each_window_keeps_its_own_declared_cells_whatever_it_was_packed_with(layouts, runs):
    """Window 3 stands for envelopes that are rejected."""
    held = {}
    expected = {}
    for run in runs:
        batch, _ = ENVELOPE.decode_batch(
            [envelope(n, **fields) for n, (_, fields) in enumerate(run)]
        )
        windows = np.array([window for window, _ in run])
        picks = {
            window: np.flatnonzero(windows == window) for window in range(3) if window in windows
        }
        if not picks:
            continue
        packed = pack(batch, [(layouts[window], at) for window, at in picks.items()])
        start = 0
        for window, at in picks.items():
            held.setdefault(window, []).append(packed.slice(start, len(at)))
            start += len(at)
            expected.setdefault(window, []).extend(
                {"id": str(n)} | cells_of(run[n][1], layouts[window]) for n in at
            )

    for window, slices in held.items():
        rows = unpack(stack(slices), layouts[window]).drop_columns("event_time").to_pylist()
        columns = {name for cells in expected[window] for name in cells}
        for row, cells in zip(rows, expected[window], strict=True):
            found = {name: None if cell != cell else cell for name, cell in row.items()}
            assert found == {name: cells.get(name) for name in columns}
