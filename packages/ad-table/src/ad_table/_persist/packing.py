"""Turn a model into JSON and named blobs, and back, without running anything from them.

JSON's own values and lists stand for themselves. Anything else is an object with one key, which
says what it is. Only the records marked ``saved`` and registered detectors can be built, so a file
cannot name code. Another library's object goes through skops.
"""

import io
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection
from itertools import chain, islice, starmap
from operator import attrgetter
from typing import Any

import numpy as np

import ad_core
from ad_table._errors import InputError
from ad_table._saved import RECORD_NAMES, RECORDS

#: These stand for themselves in JSON.
PLAIN_TYPES: frozenset[type] = frozenset((bool, int, float, str, type(None)))
_MANY, _SMALL_BYTES = 8, 4096


class UnknownRecordError(Exception):
    """It may be the check of a plugin that is not installed."""


class Packer:
    """``blobs`` collects the arrays and foreign objects that the JSON refers to by name.

    With ``in_place``, they stay in the result instead, for pickle or skops to store.
    """

    def __init__(self, in_place: bool = False) -> None:
        self._in_place = in_place
        self.blobs: dict[str, bytes] = {}
        self._arrays: dict[int, tuple[np.ndarray, str]] = {}  # held, so that no id is used again

    def pack(self, value: Any) -> Any:
        if type(value) in PLAIN_TYPES:
            return value
        if name := RECORD_NAMES.get(type(value)):
            fields = RECORDS[name][1].items()
            return {name: {field: self.pack(getattr(value, own)) for field, own in fields}}
        if type(value) is list:
            return self._pack_list(value)
        if isinstance(value, np.generic) and type(value.item()) in PLAIN_TYPES:
            return value.item()
        if type(value) is tuple:
            return {"tuple": self.pack(list(value))}
        if type(value) is dict:
            return {"dict": [self.pack([key, item]) for key, item in value.items()]}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject and not self._in_place:
            return self._pack_array(value)
        if isinstance(value, ad_core.Detector) and value.__sklearn_is_fitted__():
            return {"detector": self.pack(value.export_state(train_scores=False))}
        if self._in_place:
            return {"itself": value}
        return {"foreign": self._keep("skops", _dump_foreign(value))}

    def _pack_list(self, items: list[Any]) -> Any:
        """A wide table has thousands of like records, which are far quicker field by field."""
        kinds = set(map(type, items))
        if kinds <= PLAIN_TYPES:
            return list(items)
        if len(items) >= _MANY and kinds == {list}:
            return {"runs": [list(map(len, items)), self.pack(list(chain(*items)))]}
        name = RECORD_NAMES.get(kinds.pop())
        if len(items) < _MANY or kinds or not name or not (fields := RECORDS[name][1]):
            return [self.pack(item) for item in items]
        each = {field: self.pack([*map(attrgetter(own), items)]) for field, own in fields.items()}
        return {"records": [name, each]}

    def _pack_array(self, array: np.ndarray) -> dict[str, Any]:
        """Opening a blob takes far longer than reading a small one, and most are small."""
        if array.nbytes <= _SMALL_BYTES and array.dtype.kind in "biuf" and array.flags.c_contiguous:
            text = b64encode(array.tobytes()).decode()
            return {"small array": [array.dtype.str, list(array.shape), text]}
        if id(array) not in self._arrays:  # several checks may hold the same one
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            self._arrays[id(array)] = array, self._keep("npy", buffer.getvalue())
        return {"array": self._arrays[id(array)][1]}

    def _keep(self, ending: str, blob: bytes) -> str:
        name = f"{len(self.blobs)}.{ending}"
        self.blobs[name] = blob
        return name


def unpack(packed: Any, read: Callable[[str], bytes], allowed: Collection[str]) -> Any:
    """``read`` gives a blob by its name. ``allowed`` are the foreign types that the user trusts."""

    def built(item: Any) -> Any:
        if type(item) is list:
            if PLAIN_TYPES.issuperset(map(type, item)):
                return item
            return [each if type(each) in PLAIN_TYPES else built(each) for each in item]
        ((kind, content),) = item.items()
        match kind:
            case "tuple":
                return tuple(built(content))
            case "dict":
                return dict(built(content))
            case "runs":
                lengths, items = content[0], iter(built(content[1]))
                return [list(islice(items, length)) for length in lengths]
            case "records":
                return _records(content[0], {k: built(each) for k, each in content[1].items()})
            case "itself":
                return content
            case "array":
                return np.lib.format.read_array(io.BytesIO(read(content)), allow_pickle=False)
            case "small array":
                dtype, shape, text = content
                return np.frombuffer(b64decode(text), dtype).reshape(shape).copy()
            case "detector":
                return ad_core.restore(built(content))
            case "foreign":
                import skops.io  # slow to load, and most models have no use for it

                return skops.io.loads(read(content), trusted=list(allowed))
        return _records(kind, {k: built([each]) for k, each in content.items()})[0]

    return built([packed])[0]


def _records(name: str, fields: dict[str, list[Any]]) -> list[Any]:
    """``fields`` has each saved field's value in every record."""
    if name not in RECORDS:
        raise UnknownRecordError(name)
    record, names = RECORDS[name]
    values = {names[field]: each for field, each in fields.items()}
    if values and values.keys() == set(in_order := getattr(record, "__match_args__", ())):
        return list(starmap(record, zip(*map(values.__getitem__, in_order), strict=True)))
    rows = zip(*values.values(), strict=True) if values else [()]
    return [record(**dict(zip(values, row, strict=True))) for row in rows]


def untrusted_types(blob: bytes) -> list[str]:
    """The types in a foreign object that skops does not load unless it is told to."""
    import skops.io

    return list(skops.io.get_untrusted_types(data=blob))


def _dump_foreign(value: Any) -> bytes:
    import skops.io

    try:
        blob: bytes = skops.io.dumps(value)
        # It is our own object, so it can be trusted. Better to fail now than next week.
        skops.io.loads(blob, trusted=untrusted_types(blob))
    except Exception as error:  # whatever the object's own pickling hooks raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"cannot save the model: its {type(value).__name__} cannot be stored without pickle "
            f"({cause}); choose another --detector"
        ) from error
    return blob
