import json

from tests.support.schemas import expected_schemas


def test_the_json_schemas_describe_the_models():
    expected = expected_schemas()
    assert {path: json.loads(path.read_text()) for path in expected} == expected, (
        "run python -m tests.support.schemas"
    )
