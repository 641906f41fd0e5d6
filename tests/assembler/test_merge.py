import numpy as np
import pyarrow as pa

from driftseal.assembler.merge import ordered_parts


def test_a_merge_on_disk_sorts_by_id_and_keeps_the_first_of_each():
    ids = np.random.default_rng(0).integers(3_000, size=5_000).astype(str)
    rows = pa.table({"id": ids, "place": np.arange(len(ids))})
    parts = list(ordered_parts((rows.take(np.arange(at, at + 100)) for at in range(0, len(ids), 100)), 8_000))
    expected_ids, first_places = np.unique(ids, return_index=True)
    assert len(parts) > 3
    assert pa.concat_tables(parts).to_pydict() == {"id": expected_ids.tolist(), "place": first_places.tolist()}
