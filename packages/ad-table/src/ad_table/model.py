"""A fitted job: all that it takes to score and explain a later file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import ad_core
from ad_core.thresholds import share_threshold
from ad_table.columns.cells import Cells, Schema
from ad_table.columns.times import TimeColumn
from ad_table.encoding.encoder import Encoder
from ad_table.encoding.relations import Relation, learn_relations
from ad_table.series import SeriesModel


@dataclass(frozen=True)
class TableFit:
    """A detector for independent rows, and how their cells reach it."""

    encoder: Encoder
    relations: list[list[Relation]]
    detector: ad_core.Detector
    threshold: float

    def score(self, cells: Cells) -> np.ndarray:
        return self.detector.anomaly_score(self.encoder.encode(cells))


@dataclass(frozen=True)
class Model:
    """What a model file holds. ``settings`` are the detector's, as far as the user gave them."""

    detector_name: str
    settings: dict[str, Any]
    schema: Schema
    id_column: str | None
    time: TimeColumn | None
    fit: TableFit | SeriesModel


def learn_encoder(cells: Cells, training: np.ndarray, known: np.ndarray | None) -> Encoder:
    rows = cells.take(training)
    encoder = Encoder.learn(rows, None if known is None else known[training])
    return encoder.ready_for_gaps(rows) if np.isnan(cells.numbers).any() else encoder


def fit_table(
    detector: ad_core.Detector, cells: Cells, training: np.ndarray, known: np.ndarray
) -> tuple[TableFit, np.ndarray]:
    """Fit on the ``training`` rows, and return the fit with the scores of all rows."""
    labelled = detector.kind == "labelled"
    encoder, rows = (
        learn_encoder(cells, training, known if labelled else None),
        cells.take(training),
    )
    labels = known[training].astype(int) if labelled else None
    detector.fit(encoder.encode(rows, np.random.default_rng(0)), labels)

    # A row's score must be the one that it would get in a later file. A training score is not,
    # if the row was blurred or filled, or if another library gave it.
    stale = ~training | bool(encoder.blur.any() or detector.keeps_foreign_scores)
    if encoder.gap_filler:
        stale |= np.isnan(cells.numbers).any(axis=1)
    scores = np.empty(len(cells))
    scores[training] = detector.train_scores_
    if stale.any():
        scores[stale] = detector.anomaly_score(encoder.encode(cells.take(stale)))

    # A share is of the final scores, and the known rows use up none of it.
    share = getattr(detector, "contamination", "auto")
    threshold = detector.threshold_
    if not isinstance(share, str):
        threshold = share_threshold(scores[~known], share)
    relations = learn_relations(cells.schema.numbers, rows.numbers)
    return TableFit(encoder, relations, detector, threshold), scores
