"""The detectors being ranked: naming them, and fitting and scoring each whatever its library."""

from __future__ import annotations

import copy
from typing import Any, Iterable, Mapping

import numpy as np

import ad_core
from ad_adrank._ranking.draws import Trial

DEFAULT_PANEL = (
    *("iforest", "lof", "knn", "ocsvm", "ecod", "copod", "hbos", "pca", "cblof", "loda"),
    "mahalanobis",
)
#: The panel on which ADRank v1 was defined. It needs the ``pyod`` extra.
PYOD_PANEL = tuple(
    f"pyod.{name}"
    for name in ("IForest", "LOF", "KNN", "OCSVM", "ECOD", "COPOD", "HBOS", "PCA", "CBLOF", "LODA")
)


def build_panel(detectors: Iterable[Any] | Mapping[str, Any] | None, seed: int) -> dict[str, Any]:
    """Seeded copies of the detectors, each under a name of its own."""
    if detectors is None:
        detectors = DEFAULT_PANEL
    elif isinstance(detectors, str) or hasattr(detectors, "fit"):
        detectors = [detectors]
    if isinstance(detectors, Mapping):
        entries = [(str(name), entry) for name, entry in detectors.items()]
    else:
        entries = [(_name_of(entry), entry) for entry in detectors]
    if not entries:
        raise ValueError(
            "detectors is empty: name at least one, or pass None for the default panel"
        )

    panel: dict[str, Any] = {}
    for given, entry in entries:
        name, copies = given, 1
        while name in panel:
            copies += 1
            name = f"{given} #{copies}"
        panel[name] = _build(name, entry, seed)
    return panel


def _name_of(entry: Any) -> str:
    """The registered or class name, with the parameters that differ from the defaults."""
    if isinstance(entry, str):
        return entry
    name = ad_core.registered_name(type(entry)) or type(entry).__name__
    try:
        defaults = type(entry)().get_params(deep=False)
    except (TypeError, AttributeError):  # it has required parameters, or is no estimator
        return name
    changed = [
        f"{key}={value!r}"
        for key, value in entry.get_params(deep=False).items()
        if repr(value) != repr(defaults[key])
    ]
    return f"{name}({', '.join(changed)})" if changed else name


def _build(name: str, entry: Any, seed: int) -> Any:
    if isinstance(entry, type) or not (isinstance(entry, str) or hasattr(entry, "fit")):
        raise ValueError(f"A detector is a registered name or an estimator instance, not {entry!r}")
    kind = "unsupervised"
    if isinstance(entry, str):
        kind = ad_core.get_spec(entry).kind
    elif isinstance(entry, ad_core.Detector):
        kind = entry.kind
    if kind != "unsupervised":
        raise ValueError(f"{name} is a {kind} detector; only unsupervised ones can be ranked")
    # Not every library's constructors follow the rules that scikit-learn's clone relies on.
    detector = ad_core.create(entry) if isinstance(entry, str) else copy.deepcopy(entry)
    for key, value in _parameters_called(detector, "random_state").items():
        if value is None:
            detector.set_params(**{key: seed})
    return detector


def _parameters_called(detector: Any, name: str) -> dict[str, Any]:
    """The parameters of that name, those of a pipeline's steps included."""
    parameters = detector.get_params() if hasattr(detector, "get_params") else {}
    return {key: value for key, value in parameters.items() if key.split("__")[-1] == name}


def fit_and_score(detector: Any, trial: Trial) -> np.ndarray:
    """A fresh fit's scores for the trial's rows; higher is more anomalous."""
    model = copy.deepcopy(detector)
    for key in _parameters_called(model, "n_jobs"):  # the cores are busy with the other fits
        model.set_params(**{key: 1})
    if isinstance(model, ad_core.UnsupervisedDetector):
        model.max_refits = 0  # only its scores are used
    model.fit(trial.table[trial.training])
    own = trial.scored is None
    rows = trial.table[trial.training if own else trial.scored]
    if isinstance(model, ad_core.Detector):
        scores = model.train_scores_ if own else model.anomaly_score(rows)
    elif hasattr(model, "decision_scores_"):  # PyOD's
        scores = model.decision_scores_ if own else model.decision_function(rows)
    else:  # scikit-learn's, where lower is more anomalous
        scores = -model.score_samples(rows)
    checked = np.asarray(scores, dtype=np.float64)
    if checked.shape != (len(rows),) or not np.isfinite(checked).all():
        raise ValueError("it did not give one finite score for each row")
    return checked
