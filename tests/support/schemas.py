"""The JSON Schemas in schemas/ are written from the models: `python -m tests.support.schemas`."""

import json

from driftseal.infra.evidence.documents import Document
from tests.support.machine import ROOT


def expected_schemas():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        ROOT / "schemas" / f"{kind.kind}.schema.json": dialect | kind.model_json_schema()
        for kind in Document.__subclasses__()
    }


if __name__ == "__main__":
    for path, schema in expected_schemas().items():
        path.write_text(json.dumps(schema, indent=2) + "\n")
