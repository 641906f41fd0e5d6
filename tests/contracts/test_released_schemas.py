"""Each schema still takes what its released versions allowed.

At a release, `python -m tests.contracts.test_released_schemas VERSION` records the outline of each.
"""

import copy
import json
import sys
from pathlib import Path

import avro.schema
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from fastavro.schema import fingerprint, to_parsing_canonical_form

from driftseal.contracts.avro import RELEASED_ENVELOPES, RecordType
from tests.support.machine import ROOT

RELEASES = Path(__file__).with_name("released")
WIDENED_PATTERNS = [(r"^\d+[smhdw]$", r"^\d+([smhdw]|mo)$")]
PROSE = {"doc", "description", "title"}


def outline(node, named=False):
    """A schema without its prose. Under `properties`, keys are names."""
    if isinstance(node, dict):
        return {
            key: outline(value, key == "properties")
            for key, value in node.items()
            if named or key not in PROSE
        }
    return list(map(outline, node)) if isinstance(node, list) else node


def current():
    return {
        path.name: outline(json.loads(path.read_text()))
        for path in sorted((ROOT / "schemas").glob("*.*"))
    }


def released(suffix):
    return [
        pytest.param(name, schema, id=f"{path.stem}-{name}")
        for path in sorted(RELEASES.glob("*.json"))
        for name, schema in json.loads(path.read_text()).items()
        if name.endswith(suffix)
    ]


def narrowings(old, new, path=""):
    """Where a JSON Schema may refuse a document that the old one took. In doubt, it reports."""
    for key, now in new.items():
        was = old.get(key)
        if key in ("properties", "$defs"):
            for name, part in (was or {}).items():
                yield from (
                    narrowings(part, now[name], f"{path}/{name}")
                    if name in now
                    else [f"{path}/{name}"]
                )
        elif key == "anyOf":
            yield from (
                path
                for part in was or [old]
                if all(any(narrowings(part, other, "?")) for other in now)
            )
        elif isinstance(was, dict) and isinstance(now, dict):
            yield from narrowings(was, now, path)
        elif key in ("required", "enum"):
            if not (
                set(now) <= set(was or ()) if key == "required" else was and set(was) <= set(now)
            ):
                yield f"{path}: {key}"
        elif now != was and (was, now) not in WIDENED_PATTERNS:
            yield f"{path}: {key}"


@pytest.mark.parametrize(("name", "old"), released(".avsc"))
def test_records_of_a_released_avro_schema_are_still_read(name, old):
    reader, writer = (avro.schema.parse(json.dumps(schema)) for schema in (current()[name], old))
    verdict = ReaderWriterCompatibilityChecker().get_compatibility(reader, writer)
    assert verdict.compatibility == SchemaCompatibilityType.compatible, verdict.messages
    readable = [RecordType(name.removesuffix(".avsc")), *RELEASED_ENVELOPES]
    known = [kind.header[2:].hex() for kind in readable]
    assert fingerprint(to_parsing_canonical_form(old), "CRC-64-AVRO") in known, (
        "the assembler must still decode it"
    )


@pytest.mark.parametrize(("name", "old"), released(".schema.json"))
def test_documents_of_a_released_json_schema_are_still_valid(name, old):
    assert not list(narrowings(old, current()[name]))


def test_a_narrower_json_schema_is_told_from_a_wider_one():
    old = current()["manifest.schema.json"]

    def narrowed_by(change):
        change(new := copy.deepcopy(old))
        return bool(list(narrowings(old, new)))

    assert not narrowed_by(lambda new: new["properties"].update(note={"type": "string"}))
    assert not narrowed_by(
        lambda new: new["properties"]["previous"]["anyOf"].append({"type": "integer"})
    )
    assert narrowed_by(lambda new: new["required"].append("note"))
    assert narrowed_by(lambda new: new["properties"].pop("files"))
    assert narrowed_by(lambda new: new["properties"]["previous"]["anyOf"].pop())
    assert narrowed_by(
        lambda new: new["$defs"]["Attestation"]["properties"]["completeness"]["enum"].pop()
    )
    assert narrowed_by(lambda new: new["$defs"]["File"]["properties"]["size"].update(maximum=1))


if __name__ == "__main__":
    lines = (
        f"{json.dumps(name)}: {json.dumps(schema, separators=(',', ':'))}"
        for name, schema in current().items()
    )
    RELEASES.mkdir(exist_ok=True)
    (RELEASES / f"{sys.argv[1]}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
