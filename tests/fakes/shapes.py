"""Shorthand for the JSON Schemas that describe well-formed payloads."""

BOOLEAN = {"type": "boolean"}
INTEGER = {"type": "integer"}
OBJECT = {"type": "object"}
STRING = {"type": "string"}


def text(limit=None):
    """A string that is not empty."""
    return {"type": "string", "minLength": 1} | ({"maxLength": limit} if limit else {})


def enum(*values):
    return {"enum": list(values)}


def array(items, least=1, most=None):
    return {"type": "array", "items": items, "minItems": least} | ({"maxItems": most} if most else {})


def record(required=None, /, **optional):
    """An object that has the required fields, may have the optional ones, and has no others."""
    required = required or {}
    return OBJECT | {
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }


def tagged(**records):
    """One of several records, chosen by its `type` field."""
    cases = [
        {
            "if": OBJECT | {"properties": {"type": enum(tag)}, "required": ["type"]},
            "then": shape | {"properties": shape["properties"] | {"type": STRING}},
        }
        for tag, shape in records.items()
    ]
    return OBJECT | {"properties": {"type": enum(*records)}, "required": ["type"], "allOf": cases}


def mismatches(validator, value):
    """Where and how the value departs from the validator's schema, without quoting long values."""
    return [
        f"{error.json_path}: "
        + (error.message if len(error.message) < 200 else f"breaks {error.validator} {error.validator_value}")
        for error in validator.iter_errors(value)
    ]


def nodes(value):
    """Every object in a JSON value, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from nodes(item)
