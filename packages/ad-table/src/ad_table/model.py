"""A fitted job: all that it takes to score and explain rows, and none of the rows."""

from dataclasses import dataclass

import numpy as np

import ad_core
from ad_core.thresholds import share_threshold
from ad_table.columns.features import NumberFeature
from ad_table.columns.gaps import GapFiller
from ad_table.columns.relations import Relation, learn_relations


@dataclass(frozen=True)
class Model:
    """Its methods take one column per feature, with NaN for gaps."""

    features: list[NumberFeature]
    relations: list[list[Relation]]
    gap_filler: GapFiller | None
    detector: ad_core.Detector
    threshold: float

    def explain(self, values: np.ndarray) -> np.ndarray:
        """Each feature's part in each row's score."""
        return self.detector.explain(self.gap_filler.fill(values) if self.gap_filler else values)


def fit_model(
    detector: ad_core.Detector, features: list[NumberFeature], values: np.ndarray, known: np.ndarray
) -> tuple[Model, np.ndarray]:
    """Fit on ``values``, and return the model with the scores of those rows."""
    labels = known.astype(int) if detector.kind == "labelled" else None
    incomplete = np.isnan(values).any(axis=1)
    gap_filler = None
    if incomplete.any():
        gap_filler = GapFiller.learn(values)
        training = values.copy()
        training[incomplete] = gap_filler.fill(values[incomplete], np.random.default_rng(0))
        scores = detector.fit(training, labels).train_scores_.copy()
        scores[incomplete] = detector.anomaly_score(gap_filler.fill(values[incomplete]))
    else:
        scores = detector.fit(values, labels).train_scores_

    # A share is of the final scores, and the known rows use up none of it.
    share = getattr(detector, "contamination", "auto")
    threshold = detector.threshold_
    if not isinstance(share, str):
        threshold = share_threshold(scores[~known], share)
    relations = learn_relations(features, values)
    return Model(features, relations, gap_filler, detector, threshold), scores
