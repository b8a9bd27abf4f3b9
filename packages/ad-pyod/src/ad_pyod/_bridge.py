"""Put a PyOD model under ad's contract, leaving its scores as they are."""

from __future__ import annotations

import copy
import importlib
import inspect
import threading
from typing import Any, Callable, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from ad_core import UnsupervisedDetector, thresholds
from ad_pyod._models import MODELS
from ad_pyod._waivers import UNSTEADY, waivers_of

_global_generator_lock = threading.Lock()


class _Bridge(UnsupervisedDetector):
    """Keeps the fitted PyOD model in `model_`."""

    keeps_foreign_scores = True
    max_block_rows = None  # some models score a row against the rest of its batch

    def _new_model(self) -> Any:
        raise NotImplementedError

    def _fit(self, X: np.ndarray) -> np.ndarray:
        self.model_ = self._new_model()
        self.model_.fit(X.copy())  # some models keep their input, and some write to it
        return np.array(self.model_.decision_scores_, dtype=np.float64).ravel()

    def _score(self, X: np.ndarray) -> np.ndarray:
        # Some models store results while scoring, which would mix up two threads' calls.
        return np.ravel(copy.copy(self.model_).decision_function(X.copy()))

    def _auto_threshold(self, scores: np.ndarray) -> float:
        # Several models score a plain fault no higher than their own tail, so none is excused.
        return thresholds.auto_threshold(scores)


class PyODDetector(_Bridge):
    """Any unsupervised PyOD model, such as a network or an ensemble, as an ad detector.

    It works and fails where `model` does. Nothing is known here about which checks it passes.

    It serves the models that have no name here: the networks, FeatureBagging and SUOD need further
    packages, LSCP needs a list of models, MAD takes one column only, and LOCI and RGraph are too
    slow for the conformance suite.

    >>> from pyod.models.knn import KNN
    >>> PyODDetector(KNN(n_neighbors=1)).fit([[0], [1], [5]]).train_scores_.tolist()
    [1.0, 1.0, 4.0]
    """

    def __init__(self, model: Any = None, contamination: float | str = "auto") -> None:
        self.model = model
        self.contamination = contamination

    def _check_parameters(self) -> None:
        from pyod.models.base import BaseDetector

        if not isinstance(self.model, BaseDetector):
            raise ValueError(f"model must be a PyOD detector, not {self.model!r}")

    def _new_model(self) -> Any:
        # Not every PyOD constructor follows the rules that scikit-learn's clone relies on.
        return copy.deepcopy(self.model)


class _NamedBridge(_Bridge):
    """A bridge whose parameters are those of one PyOD class."""

    _model_class: ClassVar[type]

    def _model_parameters(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        share = parameters.pop("contamination")
        if not isinstance(share, str):  # it shifts some models' scores, so PyOD is told as well
            parameters["contamination"] = float(share)
        return parameters

    def _new_model(self) -> Any:
        # CBLOF would otherwise fit the user's own clustering estimator.
        return self._model_class(**copy.deepcopy(self._model_parameters()))


class _GloballySeededBridge(_NamedBridge):
    """Gives a `random_state` to a model that draws from NumPy's global generator."""

    def _model_parameters(self) -> dict[str, Any]:
        parameters = super()._model_parameters()
        del parameters["random_state"]
        return parameters

    def _fit(self, X: np.ndarray) -> np.ndarray:
        seed = self.get_params(deep=False)["random_state"]
        if seed is None:
            return super()._fit(X)
        with _global_generator_lock:
            generator = check_random_state(None)
            before = generator.get_state()
            generator.set_state(check_random_state(seed).get_state())
            try:
                return super()._fit(X)
            finally:
                generator.set_state(before)


def _constructor(signature: inspect.Signature) -> Callable[..., None]:
    """An `__init__` that stores its arguments. scikit-learn reads parameters off its signature."""

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        bound = signature.bind(self, *arguments, **keywords)
        bound.apply_defaults()
        for name, value in list(bound.arguments.items())[1:]:
            setattr(self, name, value)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


def bridge_class(name: str) -> type:
    """Make the detector class for PyOD's model `name`."""
    model_class = getattr(importlib.import_module(f"pyod.models.{name.lower()}"), name)
    parameters = {
        key: parameter.replace(default="auto") if key == "contamination" else parameter
        for key, parameter in inspect.signature(model_class.__init__).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    base = _NamedBridge
    if name == "LODA" and "random_state" not in parameters:  # PyOD added it after 2.0
        base = _GloballySeededBridge
        parameters["random_state"] = inspect.Parameter(
            "random_state", inspect.Parameter.KEYWORD_ONLY, default=None
        )
    members = {
        "__init__": _constructor(inspect.Signature(list(parameters.values()))),
        "__module__": "ad_pyod",
        "__doc__": f"PyOD's {name}: {MODELS[name]}. Its own documentation follows.\n\n"
        + (inspect.getdoc(model_class) or ""),
        "_model_class": model_class,
        "waived_checks": waivers_of(name),
        "unsteady_checks": UNSTEADY.get(name, ()),
    }
    return type(name, (base,), members)
