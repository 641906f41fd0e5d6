"""Features that are a part of a column's cells. `driftseal_client.rows.parts` lists the kinds."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.rows.values import is_arrow, python_cells
from driftseal_client.rows.parts import EACH as EACH
from driftseal_client.rows.parts import HAS as HAS
from driftseal_client.rows.parts import LENGTH as LENGTH
from driftseal_client.rows.parts import MEAN as MEAN
from driftseal_client.rows.parts import PRESENT as PRESENT
from driftseal_client.rows.parts import SAMPLE as SAMPLE
from driftseal_client.rows.parts import folded as folded
from driftseal_client.rows.parts import part_of as part_of
from driftseal_client.rows.parts import splits as splits


def part_of_column(cells: Any, path: str) -> Any:
    """`part_of` each cell, as a list or an Arrow array."""
    if is_arrow(cells):
        if pa.types.is_struct(cells.type) and path in cells.type.names:
            return pc.struct_field(cells, [cells.type.names.index(path)])
        if path == PRESENT and pa.types.is_primitive(cells.type):
            return pc.if_else(cells.is_null(nan_is_null=True), None, True)
    return [part_of(cell, path) for cell in python_cells(cells)]
