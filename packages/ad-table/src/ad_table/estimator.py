"""The whole table job as a scikit-learn estimator."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

import ad_core
from ad_table._engine.detector_choice import refusals_of
from ad_table._engine.row_scorer import RowScorer
from ad_table._errors import InputError
from ad_table._io.frames import is_pandas, read_frame
from ad_table._io.listing import Listing
from ad_table._io.output_paths import MODEL, check_file
from ad_table._io.places import place_of
from ad_table._io.records import are_records
from ad_table._io.table import Table, unique_names
from ad_table._persist.model import Model
from ad_table._persist.model_file import from_plain, save_model, to_plain
from ad_table._schema.roles import Names
from ad_table._schema.skipped_rows import FEWEST_ROWS
from ad_table._schema.survey import ColumnUse
from ad_table._wording import counted
from ad_table.api import SavedModel, detect, load
from ad_table.result import Result


class TableDetector(OutlierMixin, BaseEstimator):
    """``ad_table.detect`` as an estimator, for rows with text, dates and gaps.

    It takes a pandas or polars frame, a list of dicts, or an array. Columns are matched by name.
    A row's score depends on the row and the fit alone, so it cannot see that a row repeats another,
    nor that the rows have drifted: ``audit`` does.

    Parameters
    ----------
    detector : a name from ``ad_core.list_detectors()``. Only a labelled one reads ``y``.
    set : parameters for the detector.
    contamination : the share of rows to flag, or "auto" for whatever stands out.
    id, ignore, use, by, rules, decimal, date_order : as for ``ad_table.detect``.

    Attributes
    ----------
    train_scores_ : the scores that ``ad_table.detect`` gives the training rows, repeats included.
    threshold_ : rows that score above it are flagged.
    columns_ : how each column is used, as ``ColumnUse``.
    n_features_in_, feature_names_in_ : as in scikit-learn.

    Examples
    --------
    >>> rows = [{"city": ["Bonn", "Lyon"][i % 2], "amount": 20 + i % 7} for i in range(300)]
    >>> detector = TableDetector().fit(rows)
    >>> detector.reasons([{"city": "Lyon", "amount": 23}, {"city": "Bonn", "amount": 900}])
    [None, 'amount 900 is high (typically 20 to 26)']
    """

    def __init__(
        self,
        detector: str = "auto",
        *,
        set: Mapping[str, Any] | None = None,
        contamination: float | str = "auto",
        id: str | None = None,
        ignore: Names = (),
        use: Names = (),
        by: Names = (),
        rules: str | Iterable[str] = (),
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> None:
        self.detector, self.set, self.contamination = detector, set, contamination
        self.id, self.ignore, self.use, self.by, self.rules = id, ignore, use, by, rules
        self.decimal, self.date_order = decimal, date_order

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows. For a labelled detector, ``y`` is 1 for each known anomaly."""
        self._fit(X, y)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, then return -1 for the rows that ``ad_table.detect`` flags, and 1 for the others."""
        return np.where(self._fit(X, y).flags, -1, 1)

    def anomaly_score(self, X: Any) -> np.ndarray:
        """One score per row; higher is more anomalous."""
        scorer = self._scorer
        with refusals_of(self.detector):
            return scorer.scores(_as_rows(X))

    def is_anomaly(self, X: Any) -> np.ndarray:
        """Whether each row scores above ``threshold_``."""
        return self.anomaly_score(X) > self.threshold_

    def reasons(self, X: Any) -> list[str | None]:
        """Why each flagged row is flagged, and None for the others."""
        return self._scorer.reasons(_as_rows(X))

    def explain(self, X: Any) -> np.ndarray:
        """Each training column's evidence against each row. Above 1, it earns a flag."""
        return self._scorer.parts(_as_rows(X))

    def audit(self, X: Any, **options: Any) -> Result:
        """Judge the rows as one file, as ``ad_table.score`` does: with duplicates and drift."""
        table = self._scorer.table(_as_rows(X))
        return SavedModel(self._model, None).score(table, **options)

    def score_samples(self, X: Any) -> np.ndarray:
        """scikit-learn's sign: lower is more anomalous."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for the rows that are flagged."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for the rows that are flagged, 1 for the others."""
        return np.where(self.is_anomaly(X), -1, 1)

    @property
    def offset_(self) -> float:
        """scikit-learn's name for the threshold, on the scale of ``score_samples``."""
        return -self.threshold_

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for ``ad score`` or ``TableDetector.load``."""
        check_is_fitted(self)
        place = place_of(path)
        check_file(place, Listing(), MODEL)
        save_model(self._model, place)

    @classmethod
    def load(cls, path: str | os.PathLike[str], allow: str | Iterable[str] = ()) -> Self:
        """A fitted estimator from a table's model file. Its columns are those that are used."""
        model = load(path, allow)._model
        self = cls(model.detector_name, set=model.settings or None)
        roles = dict.fromkeys(model.schema.by, "group") | model.schema.kinds
        self.columns_ = [
            ColumnUse(name, roles[name]) for name in dict.fromkeys(model.schema.sources)
        ]
        self._keep(model, [use.name for use in self.columns_], are_named=True, has_all=False)
        return self

    def _fit(self, X: Any, y: Any) -> Result:
        for name in [n for n in vars(self) if n.endswith("_") or n in ("_model", "_scorer")]:
            delattr(self, name)  # a fit that fails must not leave the last one
        rows = _as_rows(X)
        table, options = read_frame(rows), self.get_params(deep=False)
        if (count := table.frame.height) < FEWEST_ROWS:
            raise InputError(f"X has {counted(count, 'sample')}, and a fit takes {FEWEST_ROWS}")
        columns = table.frame.columns
        if self.contamination == "auto":
            del options["contamination"]  # `set` may have one
        kinds = {spec.name: spec.kind for spec in ad_core.list_detectors()}
        kind = kinds.get(self.detector) if isinstance(self.detector, str) else None
        if kind == "series":
            raise InputError(f"{self.detector} is for a series; use ad_table.detect(time=...)")
        if kind == "labelled":
            table, options["known"] = _with_known(table, y, self.detector)
        result = detect(table, **options)
        self.train_scores_ = result.scores
        self.columns_ = [use for use in result.columns if use.name in columns]
        self._keep(result._model(), columns, not isinstance(rows, np.ndarray), has_all=True)
        return result

    def _keep(self, model: Model, columns: list[str], are_named: bool, has_all: bool) -> None:
        self._scorer, self._has_all = RowScorer(model, columns, has_all), has_all
        self._model, self._columns, self.n_features_in_ = model, columns, len(columns)
        if are_named:
            self.feature_names_in_ = np.array(columns, dtype=object)
        self.threshold_ = float(model.fit.threshold)

    @cached_property
    def _scorer(self) -> RowScorer:
        check_is_fitted(self, "threshold_")
        return RowScorer(self._model, self._columns, self._has_all)

    def __getstate__(self) -> dict[str, Any]:
        """The fit travels as a model file's content, so a later release can still open it."""
        state = {name: value for name, value in vars(self).items() if name != "_scorer"}
        return state | {name: to_plain(state[name]) for name in _AS_PLAIN if name in state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, from_plain(value) if name in _AS_PLAIN else value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes = {"allow_nan": True, "string": True, "categorical": True}
        return replace(tags, input_tags=replace(tags.input_tags, **takes))

    def _more_tags(self) -> dict[str, Any]:
        """The same, for scikit-learn before 1.6."""
        return {"allow_nan": True, "X_types": ["2darray", "string"]}


_AS_PLAIN = ("_model", "columns_")
_READ_AS_THEY_ARE = np.ndarray, pl.DataFrame, pl.LazyFrame


def _as_rows(X: Any) -> Any:
    if issparse(X):
        raise TypeError("X is sparse, which is not supported; give X.toarray()")
    if isinstance(X, Mapping):
        raise InputError("X is one dict; give a list of dicts, one for each row, or a data frame")
    if not (is_pandas(X) or are_records(X) or isinstance(X, _READ_AS_THEY_ARE)):
        if not (isinstance(X, list | tuple) or hasattr(X, "__array__")) or hasattr(X, "columns"):
            kind = type(X).__name__
            raise TypeError(f"X must be a data frame, a list of dicts or an array, not {kind}")
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(X, np.ndarray) and X.ndim != 2:
        raise InputError(
            f"X must be rows of columns, but its shape is {X.shape}. Reshape your data"
        )
    if isinstance(X, np.ndarray) and X.dtype.kind == "c":
        raise InputError("Complex data not supported; give the real and imaginary parts as columns")
    if isinstance(X, np.ndarray) and not X.shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def _with_known(table: Table, y: Any, detector: str) -> tuple[Table, str]:
    known = np.asarray(y)
    if known.shape != (table.frame.height,) or not np.isin(known, (0, 1)).all():
        raise InputError(f"{detector} needs y, with 1 for each known anomaly and 0 for other rows")
    name = unique_names([*table.frame.columns, "y"])[-1]
    frame = table.frame.with_columns(pl.Series(name, known == 1))
    return replace(table, frame=frame, header=[*table.header, name], pandas_frame=None), name
