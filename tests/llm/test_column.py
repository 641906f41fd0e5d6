"""The top-k column, through Avro and Parquet."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from driftseal.contracts.avro import ENVELOPE
from driftseal.contracts.binding import BINDING_FIELDS
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.parquet import from_parquet, to_parquet
from driftseal.rows.to_envelopes import to_envelopes
from driftseal.rows.topk import REASONS, as_topk
from tests.support.samples import from_envelopes

CELLS = st.none() | st.fixed_dictionaries(
    {
        "binding": st.dictionaries(
            st.sampled_from(BINDING_FIELDS), st.text("abé", min_size=1, max_size=3)
        ),
        "positions": st.lists(st.lists(st.floats(-9, 0), max_size=3), max_size=3),
        "unusable": st.dictionaries(st.sampled_from(REASONS), st.integers(1, 9)),
    }
)


@given(st.lists(CELLS, min_size=3, max_size=8).filter(lambda cells: cells[-1]))
def test_slices_of_cells_survive_the_wire_and_parquet(cells):
    numbers = pa.array(range(len(cells)))
    columns = {
        layout.ID: numbers.cast(pa.string()),
        layout.EVENT_TIME: numbers.cast(layout.TIMESTAMP),
    }
    rows = pa.table(columns | {layout.TOPK: as_topk(cells)})
    envelopes = to_envelopes(rows[1:], "m", "p", numbers[1:])
    batch, _ = ENVELOPE.decode_batch(ENVELOPE.encode_batch(envelopes))
    stored = from_parquet(to_parquet(from_envelopes(batch[1:], Layout())))[layout.TOPK]
    assert as_topk(stored).to_pylist(maps_as_pydicts="strict") == cells[2:]
