"""Users' files, as tables."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from driftseal.contracts.errors import BadInput
from driftseal.rows.frame import Frame


def read(source: Any) -> Frame:
    """A path, or any table that `Frame` takes."""
    return Frame.of(_read_file(Path(source)) if isinstance(source, str | os.PathLike) else source)


def _read_file(path: Path) -> pa.Table:
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if kind == ".parquet":
            return pyarrow.parquet.read_table(path)
        if kind in (".jsonl", ".ndjson"):
            return pyarrow.json.read_json(path)
        return pyarrow.csv.read_csv(
            path,
            parse_options=pyarrow.csv.ParseOptions(delimiter="\t" if kind == ".tsv" else ","),
            convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True),
        )
    except FileNotFoundError:
        raise BadInput(f"there is no file {path}") from None
    except (OSError, pa.ArrowException) as error:
        raise BadInput(f"cannot read {path}: {error}") from None
