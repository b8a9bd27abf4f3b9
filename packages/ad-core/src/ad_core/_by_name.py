"""Build a registered detector from its name, or from its exported state."""

from __future__ import annotations

from typing import Any, Mapping

from . import _state
from ._detector import Detector
from ._registry import get_spec


def create(__name: str, **params: Any) -> Detector:
    """Build the detector of that name, with ``params`` in place of its defaults."""
    # The underscores leave `name` free as a detector's parameter: Python 3.7 has no `/`.
    detector_class: type[Detector] = get_spec(__name).load()
    accepted = detector_class().get_params(deep=False)
    unknown = sorted(set(params) - set(accepted))
    if unknown:
        raise ValueError(
            f"{__name} has no parameter {unknown[0]!r}; it takes {', '.join(sorted(accepted))}"
        )
    return detector_class(**params)


def restore(state: Mapping[str, Any]) -> Detector:
    """Rebuild a registered detector from the result of its ``export_state``."""
    detector: Detector = _state.rebuild(_state.class_of(state), state)
    return detector
