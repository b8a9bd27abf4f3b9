"""Turn a model into JSON and named blobs, and back, without running anything from them.

JSON's own values and lists stand for themselves. Anything else is an object with one key, which
says what it is. Only the records in ``_RECORDS`` and registered detectors can be built, so a file
cannot name code. Another library's object goes through skops.
"""

import dataclasses
import io
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

import ad_core
from ad_table.columns.categories import CategoryFeature
from ad_table.columns.cells import Schema
from ad_table.columns.dates import DateFeature
from ad_table.columns.features import NumberFeature
from ad_table.columns.numbers import NumberFormat
from ad_table.columns.times import TimeColumn
from ad_table.encoding.context import Context, Places
from ad_table.encoding.encoder import Encoder
from ad_table.encoding.gaps import GapFiller
from ad_table.encoding.rarity import Facet, Rarity, Tally
from ad_table.encoding.relations import Relation
from ad_table.errors import InputError
from ad_table.model import Model, TableFit
from ad_table.series import SeriesModel

# These names, and the records' fields, are the file format. To change one, raise the format's
# version and convert older files.
_RECORDS: dict[str, type] = {
    "model": Model,
    "schema": Schema,
    "number": NumberFeature,
    "number format": NumberFormat,
    "category": CategoryFeature,
    "date": DateFeature,
    "time": TimeColumn,
    "table fit": TableFit,
    "encoder": Encoder,
    "context": Context,
    "places": Places,
    "gap filler": GapFiller,
    "rarity": Rarity,
    "tally": Tally,
    "facet": Facet,
    "relation": Relation,
}
_RECORD_NAMES = {record: name for name, record in _RECORDS.items()}
_FIELDS = {record: [field.name for field in dataclasses.fields(record)] for record in _RECORD_NAMES}
#: These stand for themselves in JSON.
PLAIN_TYPES: frozenset[type] = frozenset((bool, int, float, str, type(None)))
_STATE_KEYS = {"detector", "version", "params", "fit"}
_PROBE_ROWS = 256


class Packer:
    """``blobs`` collects the arrays and foreign objects that the JSON refers to by name."""

    def __init__(self) -> None:
        self.blobs: dict[str, bytes] = {}

    def pack(self, value: Any) -> Any:
        if type(value) in PLAIN_TYPES:
            return value
        if type(value) in _RECORD_NAMES:
            fields = {name: self.pack(getattr(value, name)) for name in _FIELDS[type(value)]}
            return {_RECORD_NAMES[type(value)]: fields}
        if type(value) is list:
            return [self.pack(item) for item in value]
        if isinstance(value, np.generic) and type(value.item()) in PLAIN_TYPES:
            return value.item()
        if type(value) is tuple:
            return {"tuple": self.pack(list(value))}
        if type(value) is dict:
            value = _without_train_scores(value) if value.keys() == _STATE_KEYS else value
            return {"dict": [self.pack([key, item]) for key, item in value.items()]}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            return {"array": self._keep("npy", buffer.getvalue())}
        if isinstance(value, SeriesModel):
            return {"series fit": self.pack(value.export_state())}
        if isinstance(value, ad_core.Detector) and value.__sklearn_is_fitted__():
            return {"detector": self.pack(value.export_state())}
        return {"foreign": self._keep("skops", _dump_foreign(value))}

    def _keep(self, ending: str, blob: bytes) -> str:
        name = f"{len(self.blobs)}.{ending}"
        self.blobs[name] = blob
        return name


def unpack(packed: Any, read: Callable[[str], bytes], allowed: Collection[str]) -> Any:
    """``read`` gives a blob by its name. ``allowed`` are the foreign types that the user trusts."""

    def built(item: Any) -> Any:
        if type(item) is list:
            return [each if type(each) in PLAIN_TYPES else built(each) for each in item]
        ((kind, content),) = item.items()
        match kind:
            case "tuple":
                return tuple(built(content))
            case "dict":
                return dict(built(content))
            case "array":
                return np.lib.format.read_array(io.BytesIO(read(content)), allow_pickle=False)
            case "series fit":
                return SeriesModel.from_state(built(content))
            case "detector":
                return ad_core.restore(built(content))
            case "foreign":
                import skops.io  # slow to load, and most models have no use for it

                return skops.io.loads(read(content), trusted=list(allowed))
        fields = {k: v if type(v) in PLAIN_TYPES else built(v) for k, v in content.items()}
        return _RECORDS[kind](**fields)

    return built([packed])[0]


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


def _without_train_scores(state: dict[str, Any]) -> dict[str, Any]:
    """Zeros in place of the score of every training row: they compress to nothing.

    A detector may count them, and a plugin's may even score by them, so that is tried first.
    """
    fit = state["fit"]
    if len(fit.get("train_scores", ())) <= 10_000 or state["detector"] is None:
        return state
    lean = state | {"fit": fit | {"train_scores": np.zeros_like(fit["train_scores"])}}
    noise = np.random.default_rng(0).normal(size=(_PROBE_ROWS, len(fit["typical_row"])))
    probe = fit["typical_row"] + noise * np.geomspace(1e-4, 1e4, _PROBE_ROWS)[:, None]
    try:
        before, after = (ad_core.restore(each).anomaly_score(probe) for each in (state, lean))
    except ValueError:  # too short a series
        return state
    return lean if np.array_equal(before, after) else state
