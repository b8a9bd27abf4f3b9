"""A model file that a release saved gives what it gave then. See stored/pin.py."""

import json
import runpy
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")
check = runpy.run_path(str(STORED / "pin.py"))["check"]

# Every record of format 1, with its fields.
FORMAT_1 = {
    "model": "detector_name settings schema id_column time fit",
    "schema": "numbers categories dates lags by group",
    "number": "name format low high decimals knee",
    "number format": "decimal prefix suffix",
    "category": "name keys spellings",
    "date": "name order has_date has_time early late",
    "time": "name order",
    "table fit": "encoder relations detector centre unit threshold",
    "encoder": "context gap_filler rarity sizes indicators",
    "context": "sizes low high plain leaders slopes net",
    "places": "centres spreads",
    "gap filler": "centre scale correlations usual",
    "rarity": "tallies periods allowance",
    "tally": "subject partner keys counts",
    "facet": "kind column edges",
    "relation": "partner slope intercept tolerance",
}


@pytest.mark.parametrize("batch_rows", [None, 25])
@pytest.mark.parametrize("model", sorted(STORED.glob("*/jobs/*.ad")), ids=lambda path: path.stem)
def test_a_released_model_gives_its_stored_outputs(model, batch_rows):
    check(model, batch_rows=batch_rows)


def test_the_stored_models_fill_every_field_of_format_1():
    filled, facets = defaultdict(set), set()

    def note(item):
        if len(item) == 1:
            ((kind, content),) = item.items()
            fields = content if kind in FORMAT_1 else {}
            filled[kind] |= {name for name, value in fields.items() if value}
        facets.add(item.get("kind"))
        return item

    for model in STORED.glob("0.1.0/*/*.ad"):
        with zipfile.ZipFile(model) as archive:
            json.loads(archive.read("model.json"), object_hook=note)
    others = dict.fromkeys(["tuple", "dict", "array", "series fit", "detector", "foreign"], "")
    assert filled == {kind: set(names.split()) for kind, names in (FORMAT_1 | others).items()}
    assert facets == {None, "category", "weekday", "hour", "band", "group"}
