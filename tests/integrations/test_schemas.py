import copy

from echo_storage.integrations import schemas

# Its fields are named like keywords of JSON Schema, which must not confuse the two.
EDIT = {
    "type": "object",
    "properties": {
        "type": {"type": ["string", "null"], "enum": ["add", None]},
        "additionalProperties": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["additionalProperties"],
    "additionalProperties": False,
}
NESTED = {
    "type": "object",
    "properties": {"edits": {"type": ["array", "null"], "items": EDIT}},
    "required": [],
    "additionalProperties": False,
}


def test_strict_schemas_require_every_property_at_every_depth():
    given = copy.deepcopy(NESTED)
    converted = schemas.strict(given)
    assert converted["required"] == ["edits"]
    assert converted["properties"]["edits"]["items"] == EDIT | {"required": ["type", "additionalProperties"]}
    assert given == NESTED


def test_portable_schemas_have_one_type_at_every_depth():
    edit = {
        "type": "object",
        "properties": {
            "type": {"type": "string", "enum": ["add"]},
            "additionalProperties": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["additionalProperties"],
    }
    expected = {"type": "object", "properties": {"edits": {"type": "array", "items": edit}}, "required": []}
    assert schemas.portable(NESTED) == schemas.portable(schemas.strict(NESTED)) == expected
