"""Each detector's model file from a release gives what it gave then."""

import runpy
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "packages" / "ad-table" / "tests" / "stored"
check = runpy.run_path(str(STORED / "pin.py"))["check"]


@pytest.mark.parametrize("model", sorted(STORED.glob("*/detectors/*.ad")), ids=lambda p: p.stem)
def test_a_released_detector_gives_its_stored_outputs(model):
    check(model)
