"""Declare the classes that a model file may hold, and under which names."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

#: By a record's name in a file: its class, and the attribute that each saved field fills.
RECORDS: dict[str, tuple[type, dict[str, str]]] = {}
RECORD_NAMES: dict[type, str] = {}


def saved(name: str, /, *fields: str, **renamed: str) -> Callable[[Class], Class]:
    """Let a dataclass be saved as the record ``name``, with exactly these ``fields``.

    The names given here are the file format, so the code's own may change: after renaming an
    attribute, list it as ``new_name="saved name"``. A field that older files lack needs a default.
    Its values may be None, numbers, text, lists, tuples, dicts, arrays and other such records.
    """

    def declare(record: Any) -> Any:
        attributes = {field: field for field in fields} | {v: k for k, v in renamed.items()}
        if odd := {field.name for field in dataclasses.fields(record)} ^ set(attributes.values()):
            raise TypeError(f"{record.__name__} and its saved fields differ in {sorted(odd)}")
        if RECORDS.get(name, (record,))[0].__qualname__ != record.__qualname__:
            raise TypeError(f"{record.__name__} cannot be saved as {name!r}: that name is taken")
        RECORDS[name], RECORD_NAMES[record] = (record, attributes), name
        return record

    return declare
