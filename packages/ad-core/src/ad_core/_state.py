"""A fitted detector as plain, named values, and back.

A state is ``{"detector": name, "version": int, "params": {...}, "fit": {...}}``. Its values are
None, numbers, text, arrays without objects, and lists, tuples and dicts of those. A registered
detector inside it appears as a state of its own. Anything else, such as a user's classifier, is
foreign: it is left as it is, for whoever writes the file to store safely or refuse.

Restoring finds classes through the registry only, so a state cannot name code to run.
"""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from ._errors import NewerStateError, StateError
from ._registry import get_spec, registered_name, registered_spec

_KEYS = {"detector", "version", "params", "fit"}
_ALWAYS_FITTED = ("n_features_in", "threshold", "typical_row", "lowest_score")


def fitted_attributes(detector: Any) -> list[str]:
    return [name for name in vars(detector) if name.endswith("_") and not name.startswith("_")]


def _needs_train_scores(detector_class: type) -> bool:
    spec = registered_spec(detector_class)
    return spec is None or spec.needs_train_scores


def _encode(value: Any, train_scores: bool) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(_encode(item, train_scores) for item in value)
    if type(value) is dict:
        return {key: _encode(item, train_scores) for key, item in value.items()}
    if hasattr(value, "export_state") and registered_name(type(value)):
        return export(value, train_scores)
    return value


def _decode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(_decode(item) for item in value)
    if type(value) is dict:
        if set(value) == _KEYS:
            return rebuild(class_of(value), value)
        return {key: _decode(item) for key, item in value.items()}
    return value


def export(detector: Any, train_scores: bool) -> dict[str, Any]:
    fit = {name[:-1]: getattr(detector, name) for name in fitted_attributes(detector)}
    # A detector that may read its own training scores may read those of its parts too.
    train_scores = train_scores or _needs_train_scores(type(detector))
    if not train_scores:
        fit.pop("train_scores", None)
    if "feature_names_in" in fit:
        fit["feature_names_in"] = list(fit["feature_names_in"])
    parameters = detector.get_params(deep=False)
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None  # the fit has advanced it, so it could not repeat anyway
    return {
        "detector": registered_name(type(detector)),
        "version": detector.state_version,
        "params": _encode(parameters, train_scores),
        "fit": _encode(fit, train_scores),
    }


def _check_layout(state: Any) -> None:
    if not (
        isinstance(state, Mapping)
        and set(state) == _KEYS
        and isinstance(state["version"], int)
        and isinstance(state["params"], dict)
        and isinstance(state["fit"], dict)
    ):
        raise StateError(f"This is not a detector's state, which has the keys {sorted(_KEYS)}.")


def rebuild(detector_class: type[Any], state: Mapping[str, Any]) -> Any:
    _check_layout(state)
    name = detector_class.__name__
    if state["detector"] not in (None, registered_name(detector_class)):
        raise StateError(f"This is the state of {state['detector']!r}, not of a {name}.")
    if state["version"] > detector_class.state_version:
        raise NewerStateError(
            f"This state has version {state['version']}, but the installed {name} reads up to "
            f"version {detector_class.state_version}: upgrade its package."
        )
    if state["version"] < detector_class.state_version:
        state = detector_class._migrate_state(dict(state))
    try:
        detector = detector_class(**_decode(state["params"]))
    except TypeError as error:
        raise StateError(f"This state's parameters do not suit {name}: {error}") from error
    if not state["fit"]:  # a detector held as another's parameter
        return detector
    missing = [field for field in _ALWAYS_FITTED if field not in state["fit"]]
    if "train_scores" not in state["fit"] and _needs_train_scores(detector_class):
        missing.append("train_scores")
    if missing:
        raise StateError(f"This state of {name} is damaged: it lacks {', '.join(missing)}.")
    detector._check_all_parameters()
    for field, value in _decode(state["fit"]).items():
        if not str(field).isidentifier() or field.startswith("_"):
            raise StateError(f"This state of {name} is damaged: it has a field {field!r}.")
        if field == "feature_names_in":
            value = np.array(value, dtype=object)
        setattr(detector, field + "_", value)
    detector._prepare()
    return detector


def class_of(state: Mapping[str, Any]) -> type[Any]:
    """The registered class whose state this is."""
    _check_layout(state)
    if state["detector"] is None:
        raise StateError("This state's detector is not registered: use its class's from_state.")
    return get_spec(state["detector"]).load()
