import numpy as np
import pyarrow as pa

from driftseal.assembler.merge import ordered_parts


def test_a_merge_on_disk_sorts_by_id_and_keeps_the_rows_of_one_together():
    ids = np.random.default_rng(0).integers(3_000, size=5_000).astype(str)
    rows = pa.table({"id": ids, "place": np.arange(len(ids))})
    parts = list(
        ordered_parts((rows.take(np.arange(at, at + 100)) for at in range(0, len(ids), 100)), 8_000)
    )
    order = np.argsort(ids, kind="stable")
    assert len(parts) > 3
    assert pa.concat_tables(parts).to_pydict() == {
        "id": ids[order].tolist(),
        "place": order.tolist(),
    }
    assert sum(len(part["id"].unique()) for part in parts) == len(set(ids))
