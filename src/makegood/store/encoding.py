"""A value as the JSON that is stored."""

import json

from pydantic_core import PydanticSerializationError

from makegood.core.value import Value


def to_json(value: Value) -> str:
    """Default values are written too, so that changing a default later cannot change a stored value."""
    try:
        return value.model_dump_json()
    except PydanticSerializationError:
        # A file name that is not UTF-8 reaches Python as lone surrogates, which can then end up in any text.
        return json.dumps(value.model_dump(), ensure_ascii=False, default=list).encode(errors="replace").decode()
