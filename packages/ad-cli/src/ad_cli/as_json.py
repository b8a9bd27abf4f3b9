"""A result as ``--json`` prints it. Keys may be added, but those here keep their meaning."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from ad_table import Result

# Places in the sorted rows mean nothing outside the process.
_PLACES = ("first", "last", "peak")


def document(result: Result, listed: int) -> str:
    """One line, with the ``listed`` highest rows."""
    summary = {
        "source": result.source,
        "detector": result.detector_name,
        **asdict(result.counts),
        "threshold": result.threshold,
        "drift": result.has_drifted,
    }
    content = {
        "summary": summary,
        "problems": result.problems.to_dicts(),
        "events": [
            {key: value for key, value in asdict(event).items() if key not in _PLACES}
            for event in result.events
        ],
        "top": [asdict(suspect) for suspect in result.top(listed)],
        "columns": [{"name": c.name, "role": c.role, "used": c.used} for c in result.columns],
        "grade": asdict(result.grade) if result.grade else None,
        "notes": result.notes,
    }
    return json.dumps(_plain(content), allow_nan=False)


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
