"""A map of the rows: two dimensions, chosen so that the flagged rows show."""

import numpy as np

from ad_cli.report.listings import anchor_of, positions_of
from ad_cli.report.plots import Axis, Mark, Plot, dots
from ad_cli.report.sampling import spread_rows
from ad_table import Result, Suspect

_ORDINARY_ROWS = 3_000
_FLAGGED_ROWS = 1_000
_MOST_COLUMNS = 60
_RIDGE = 1e-3
_FLAT = 0.3  # a width; that of a round cloud is 1.35
_MARGIN = 0.04


def row_map(result: Result, suspects: list[Suspect]) -> tuple[Plot, int]:
    """The plot, and how many rows it shows. A listed, flagged row links to its table row."""
    linked = [suspect for suspect in suspects if suspect.flagged]
    positions = positions_of(linked)
    ordinary, _ = spread_rows(result, lambda b: b.judged & ~b.known & ~b.flags, _ORDINARY_ROWS)
    flagged, _ = spread_rows(result, lambda b: b.flags & ~b.known, _FLAGGED_ROWS + len(linked))
    known, _ = spread_rows(result, lambda b: b.judged & b.known, _FLAGGED_ROWS)
    layers = {
        "dot": ordinary,
        "dot flagged": np.setdiff1d(flagged, positions),
        "dot known large": known,
    }
    rows = np.concatenate([*layers.values(), positions])
    places = project(result.matrix(rows), np.arange(len(rows)) >= len(layers["dot"]))

    marks, start = [], 0
    for style, layer in layers.items():
        marks.append(Mark(dots(*places[start : start + len(layer)].T), style))
        start += len(layer)
    large = " large" if len(linked) <= 100 else ""
    for suspect, (x, y) in reversed(list(zip(linked, places[start:], strict=True))):
        tip = f"Row {suspect.row:,}: {suspect.reason}"
        marks.append(Mark(dots([x], [y]), f"dot flagged{large}", tip, anchor_of(suspect)))
    return Plot("Map of the rows", marks), len(rows)


def project(matrix: np.ndarray, unusual: np.ndarray) -> np.ndarray:
    """Each row's place in the unit square.

    Principal components alone would hide a row that only breaks a relation between columns. So
    the ordinary rows are first made a round cloud, which such a row leaves, and the plane is the
    one that most of the unusual rows leave it in.
    """
    ordinary = ~unusual if (~unusual).sum() > 2 else np.ones_like(unusual)
    centred = matrix - np.median(matrix[ordinary], axis=0)
    spread = np.abs(centred[ordinary]).mean(axis=0)
    spread = np.where(spread > 0, spread, np.abs(centred).max(axis=0) / 10)
    scaled = np.clip(centred[:, spread > 0] / spread[spread > 0], -1e6, 1e6)
    if scaled.shape[1] > _MOST_COLUMNS:
        reach = np.abs(scaled[unusual if unusual.any() else ordinary]).clip(max=20) ** 2
        scaled = scaled[:, np.argsort(-reach.sum(axis=0))[:_MOST_COLUMNS]]
    if scaled.shape[1] < 2:  # one column has no second direction, so the dots are just spread
        scaled = np.column_stack([scaled.sum(axis=1), np.arange(len(scaled)) * 0.618034 % 1])
        return np.column_stack([_fit(np.arcsinh(scaled[:, 0])), _fit(scaled[:, 1])])

    variances, directions = np.linalg.eigh(np.cov(scaled[ordinary], rowvar=False))
    if unusual.any():
        round_cloud = scaled @ directions / np.sqrt(np.maximum(variances, 0) + _RIDGE)
        away = round_cloud[unusual] / _lengths(round_cloud[unusual])
        flat = round_cloud @ np.linalg.eigh(away.T @ away)[1][:, :-3:-1]
        # Most rows may have one value along such an axis, as in a column of zeros and rare costs.
        # Their own widest directions are then mixed in, or they would be drawn as a line.
        widest = np.argsort(-_widths(round_cloud[ordinary]))[:2]
        flat += round_cloud[:, widest] * (_widths(flat[ordinary]) < _FLAT)
    else:
        flat = scaled @ directions[:, :-3:-1]
    # Far rows are drawn in, or one of them would shrink the rest to a point.
    lengths = _lengths(flat)
    flat *= np.arcsinh(lengths / (2 * np.quantile(lengths[ordinary], 0.9))) / lengths
    return np.column_stack([_fit(flat[:, 0]), _fit(flat[:, 1])])


def _widths(rows: np.ndarray) -> np.ndarray:
    return np.ptp(np.quantile(rows, [0.25, 0.75], axis=0), axis=0)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)


def _fit(values: np.ndarray) -> np.ndarray:
    return _MARGIN + (1 - 2 * _MARGIN) * Axis.linear(values).place(values)
