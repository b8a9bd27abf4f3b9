"""A fitted job: all that it takes to score and explain a later file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import ad_core
from ad_core.thresholds import share_threshold
from ad_table.columns.cells import Cells, Schema
from ad_table.columns.times import TimeColumn
from ad_table.encoding.encoder import Encoder, Population
from ad_table.encoding.rarity import soft_maximum
from ad_table.encoding.relations import Relation, learn_relations
from ad_table.series import SeriesModel


@dataclass(frozen=True)
class TableFit:
    """A detector for independent rows, and how their cells reach it.

    A typical row scores ``centre``, and the detector's own threshold lies a ``unit`` above.
    """

    encoder: Encoder
    relations: list[list[Relation]]
    detector: ad_core.Detector
    centre: float
    unit: float
    threshold: float

    def score(self, cells: Cells) -> np.ndarray:
        scores = self.detector.anomaly_score(self.encoder.encode(cells))
        return self.joined(scores, self.encoder.side_signals(cells))

    def joined(self, scores: np.ndarray, side_signals: np.ndarray) -> np.ndarray:
        """The detector's scores, raised where a side signal says more. The others stay exact."""
        rows = np.flatnonzero(side_signals.any(axis=1))
        own, side = (scores[rows] - self.centre) / self.unit, soft_maximum(side_signals[rows])
        raised = soft_maximum(np.column_stack([np.maximum(own, 0), side]))
        # Very ordinary numbers offset a weak signal, but not one that earns a flag.
        raised += np.minimum(own, 0) * np.maximum(1 - side, 0)
        scores = scores.copy()
        scores[rows] = self.centre + self.unit * raised
        return scores


@dataclass(frozen=True)
class Model:
    """What a model file holds. ``settings`` are the detector's, as far as the user gave them."""

    detector_name: str
    settings: dict[str, Any]
    schema: Schema
    id_column: str | None
    time: TimeColumn | None
    fit: TableFit | SeriesModel


def learn_encoder(
    cells: Cells,
    training: np.ndarray,
    known: np.ndarray | None,
    population: Population | None = None,
) -> Encoder:
    rows = cells.take(training)
    encoder = Encoder.learn(
        rows, None if known is None else known[training], population or Population()
    )
    return encoder.ready_for_gaps(rows) if np.isnan(cells.numbers).any() else encoder


def fit_table(
    detector: ad_core.Detector,
    cells: Cells,
    training: np.ndarray,
    known: np.ndarray,
    population: Population | None = None,
) -> tuple[TableFit, np.ndarray]:
    """Fit on the ``training`` rows, and return the fit with the scores of all rows."""
    labelled = detector.kind == "labelled"
    encoder = learn_encoder(cells, training, known if labelled else None, population)
    rows = cells.take(training)
    side_signals = encoder.side_signals(cells)
    share = getattr(detector, "contamination", "auto")
    if side_signals.size and not isinstance(share, str):  # a share must not change the ranking
        detector.set_params(contamination="auto")
    labels = known[training].astype(int) if labelled else None
    detector.fit(encoder.encode(rows, np.random.default_rng(0)), labels)

    # A row's score must be the one that it would get in a later file. A training score is not,
    # if the row had noise in it, or if another library gave it.
    stale = ~training | (not cells.schema.numbers or detector.keeps_foreign_scores)
    if encoder.gap_filler:
        stale |= np.isnan(cells.numbers).any(axis=1)
    scores = np.empty(len(cells))
    scores[training] = detector.train_scores_
    if stale.any():
        scores[stale] = detector.anomaly_score(encoder.encode(cells.take(stale)))

    centre, threshold = float(np.median(detector.train_scores_)), detector.threshold_
    unit = threshold - centre
    if unit <= 1e-6 * abs(centre):  # most rows tie, so the scores have no scale of their own
        unit = float(np.ptp(detector.train_scores_)) / 2 or abs(centre) or 1.0
        threshold = centre + unit if side_signals.size else threshold
    relations = learn_relations(cells.schema.numbers, rows.numbers)
    fit = TableFit(encoder, relations, detector, centre, unit, threshold)
    scores = fit.joined(scores, side_signals)
    if not isinstance(share, str):  # of the final scores, and the known rows use up none of it
        fit = replace(fit, threshold=share_threshold(scores[~known], share))
    return fit, scores
