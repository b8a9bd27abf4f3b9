"""Turn what users pass into arrays, or say what is wrong with it."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from . import compat
from .parallel import row_blocks

# Sums of squares of values up to this size stay far from overflow.
LARGEST_VALUE = 1e100
# For a longer product BLAS wakes its threads, which then spin on the cores that the fit needs.
_DOT_SIZE = 8192
_NUMBER_KINDS = "biuf"


def column_names(X: Any) -> list[str] | None:
    """The column names of a frame from any library, or None for an array."""
    columns = getattr(X, "column_names", None) if not hasattr(X, "iloc") else None  # Arrow
    if columns is None:
        columns = getattr(X, "columns", None)
    return None if columns is None else [str(name) for name in columns]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more


def check_same_columns(fitted: Sequence[str], given: Sequence[str]) -> None:
    """Refuse a frame whose columns are not the fitted ones, in the fitted order."""
    if list(fitted) == list(given):
        return
    fitted_set, given_set = set(fitted), set(given)
    problems = {
        "missing": [name for name in fitted if name not in given_set],
        "not seen in fit": [name for name in given if name not in fitted_set],
    }
    if not any(problems.values()):
        problems = {
            "in another order": [new for old, new in zip(fitted, given) if old != new],
            "repeated": list(given[len(fitted) :]),
        }
    details = "; ".join(f"{what}: {_listed(names)}" for what, names in problems.items() if names)
    raise ValueError(
        f"The columns differ from those seen in fit ({details}). "
        "Select the columns in feature_names_in_, in that order."
    )


def _frame_as_array(frame: Any, names: list[str]) -> np.ndarray:
    # Some libraries turn dates into counts of microseconds without a word.
    for name, dtype in zip(names, getattr(frame, "dtypes", ())):
        if str(dtype).lower().startswith(("date", "time", "duration", "period")):
            raise ValueError(f"Column {name!r} holds dates or times; turn it into numbers first.")
    values = np.asarray(frame)
    if values.dtype.kind in _NUMBER_KINDS + "c":
        return values
    numbers = np.empty(values.shape, order="F")
    for position, name in enumerate(names):
        try:
            numbers[:, position] = values[:, position]
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {name!r} holds text or missing values; detectors need numbers ({error})."
            ) from error
    return numbers


def _sum_of_squares(X: np.ndarray) -> float:
    """In one pass that allocates nothing, or infinity for a layout that would need a copy."""
    if X.size <= _DOT_SIZE:
        return float(np.vdot(X, X))
    if not X.flags.forc:
        return np.inf
    cells = X.ravel(order="K")
    whole = len(cells) - len(cells) % _DOT_SIZE
    pieces, rest = cells[:whole].reshape(-1, 1, _DOT_SIZE), cells[whole:]
    with np.errstate(all="ignore"):
        return float((pieces @ pieces.transpose(0, 2, 1)).sum() + np.vdot(rest, rest))


def _check_values(X: np.ndarray, names: list[str] | None) -> None:
    if X.dtype == np.float64 and _sum_of_squares(X) < LARGEST_VALUE**2:  # NaN fails it too
        return
    limit = min(LARGEST_VALUE, float(np.finfo(X.dtype).max))
    # The extremes are NaN if any value is, and finding them allocates nothing.
    if -limit <= X.min() and X.max() <= limit:
        return
    for rows in row_blocks(len(X), 4096):
        with np.errstate(invalid="ignore"):
            bad = np.argwhere(~(np.abs(X[rows]) <= limit))
        if len(bad):
            row, column = rows.start + int(bad[0, 0]), int(bad[0, 1])
            break
    value = X[row, column]
    where = f"row {row}, column {names[column]!r}" if names else f"row {row}, column {column}"
    if np.isnan(value):
        raise ValueError(f"X contains NaN, first at {where}. Fill or drop the missing values.")
    if np.isinf(value):
        raise ValueError(f"X contains infinity, first at {where}. Replace or drop it.")
    raise ValueError(f"X contains {value:g} at {where}; the limit is ±{LARGEST_VALUE:g}.")


def check_table(X: Any, names: list[str] | None) -> np.ndarray:
    """Return ``X`` as a finite two-dimensional array of real numbers, uncopied if it is one."""
    if names is not None:
        X = _frame_as_array(X, names)
    elif type(X) is not np.ndarray and np.ma.is_masked(X):
        raise ValueError("X has masked values. Fill or drop them.")
    elif isinstance(X, np.ndarray):
        X = np.asarray(X)  # drops subclasses such as np.matrix
        if X.dtype.kind in "mM":
            raise ValueError("X holds dates or times; turn them into numbers first.")
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in _NUMBER_KINDS
    if is_plain and len(X) == 0:
        raise ValueError(f"X has no rows: found 0 sample(s) (shape={X.shape}).")
    if not is_plain or X.size == 0:
        X = compat.check_array_shape_and_type(X, np.float64)
    if X.dtype.kind == "f":
        _check_values(X, names)
    table: np.ndarray = X
    return table


def as_table(X: Any) -> np.ndarray:
    """``X`` as a finite two-dimensional array, or the error that a detector would give for it.

    >>> as_table([[1, 2], [3, 4]]).shape
    (2, 2)
    """
    return check_table(X, column_names(X))


def check_known(y: Any, n_rows: int, detector_name: str, may_be_empty: bool = False) -> np.ndarray:
    """Return the mask of known anomalies from labels that are 1 (known) or 0 (unlabelled)."""
    meaning = "1 for a known anomaly and 0 for an unlabelled row"
    if y is None:
        raise ValueError(
            f"{detector_name} requires y to be passed, but the target y is None: give {meaning}."
        )
    labels = np.asarray(y)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y must hold one label for each of the {n_rows} rows, not {labels.shape}."
        )
    labels = labels.ravel()
    if labels.dtype.kind in _NUMBER_KINDS:
        others = np.unique(labels[(labels != 0) & (labels != 1)]).tolist()
    else:
        others = [
            label for label in labels.tolist() if repr(label) == "<NA>" or label not in (0, 1)
        ]
    if others:
        raise ValueError(f"Unknown label type: y must be {meaning}, but it holds {others[0]!r}.")
    known: np.ndarray = np.asarray(labels == 1, dtype=bool)
    if not (known.any() or may_be_empty):
        raise ValueError(
            f"y marks no known anomaly among the {n_rows} sample(s), so it has one class only: "
            "mark at least one row with 1, or use an unsupervised detector."
        )
    if known.all():
        raise ValueError(
            f"y leaves no unlabelled row among the {n_rows} sample(s), so it has one class only: "
            "add the rows to be searched, marked 0."
        )
    return known


def check_verdicts(
    y: Any, cleared: Any, n_rows: int, detector_name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the known anomalies and of the cleared rows. Either may be empty."""
    known, mask = check_known(y, n_rows, detector_name, may_be_empty=True), np.asarray(cleared)
    is_mask = mask.shape == (n_rows,) and mask.dtype.kind in _NUMBER_KINDS
    if not (is_mask and np.isin(mask, (0, 1)).all()):
        raise ValueError(f"cleared must be a mask: True or False for each of the {n_rows} rows.")
    both = np.flatnonzero(known & (mask == 1))
    if len(both):
        raise ValueError(f"Row {both[0]} is both cleared and, by y, a known anomaly.")
    return known, mask == 1
