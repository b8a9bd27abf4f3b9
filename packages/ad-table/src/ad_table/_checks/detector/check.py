"""The detector's scores, and each column's part in them."""

from dataclasses import dataclass, replace

import numpy as np

import ad_core
from ad_table._checks.base import Check, Explanation, Training, Wording
from ad_table._checks.detector.group_wording import GroupWords
from ad_table._checks.detector.number_wording import word_numbers
from ad_table._checks.rarity import RareValues
from ad_table._features.encoder import Encoder, group_size_scores
from ad_table._features.relations import Relation, learn_relations
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.partition import Partition


@saved("detector check", "encoder", "relations", "detector", "centre", "unit")
@dataclass(frozen=True)
class DetectorCheck(Check):
    """It keeps the detector's own scale, on which the output is.

    A typical row scores ``centre`` there, and the 1 of the other checks lies a ``unit`` above.
    """

    encoder: Encoder
    relations: list[list[Relation]]
    detector: ad_core.Detector
    centre: float
    unit: float

    @classmethod
    def fit(cls, detector: ad_core.Detector, training: Training) -> "DetectorCheck":
        rows = training.sample
        labels = rows.known.astype(int) if detector.kind == "labelled" else None
        detector.fit(training.encoder.encode(rows.cells, np.random.default_rng(0)), labels)
        centre = float(np.median(detector.train_scores_))
        unit = detector.threshold_ - centre
        if unit <= 1e-6 * abs(centre):  # most rows tie, so the scores have no scale of their own
            unit = float(np.ptp(detector.train_scores_)) / 2 or abs(centre) or 1.0
        relations = learn_relations(rows.cells.schema.numbers, rows.cells.numbers)
        return cls(training.encoder, relations, detector, centre, unit)

    def ready_for_gaps(self, training: Cells) -> "DetectorCheck":
        return replace(self, encoder=self.encoder.ready_for_gaps(training))

    def score(self, rows: Partition, trained: np.ndarray | None = None) -> np.ndarray:
        """``trained`` marks the training rows if all are in hand, which saves scoring them again.

        A row's score must be the one that it would get in a later file. A training score is not,
        if the row had noise in it, or if another library gave it.
        """
        cells, detector = rows.cells, self.detector
        if trained is None or not cells.schema.numbers or detector.keeps_foreign_scores:
            return detector.anomaly_score(self.encoder.encode(cells))
        scores, stale = np.empty(len(cells)), ~trained
        scores[trained] = detector.train_scores_
        if self.encoder.gap_filler:
            stale |= np.isnan(cells.numbers).any(axis=1)
        if stale.any():
            scores[stale] = detector.anomaly_score(self.encoder.encode(cells.take(stale)))
        return scores

    def explain(self, rows: Partition) -> Explanation:
        """The parts of the numbers, then of rarity if it is the detector's, then of indicators."""
        encoder, cells, schema = self.encoder, rows.cells, rows.cells.schema
        matrix, width = encoder.encode(cells), len(schema.numbers)
        with ad_core.progress_to(None):  # one bar for all blocks, not one each
            parts = self.detector.explain(matrix)
            own = (self.detector.anomaly_score(matrix) - self.centre) / self.unit
        numbers, gaps = np.zeros_like(cells.numbers), np.isnan(cells.numbers)
        judged = np.delete(np.arange(width), encoder.sizes)
        numbers[:, judged] = parts[:, : len(judged)]
        numbers, first = (
            _net_parts(numbers, self.relations),
            parts.shape[1] - len(encoder.indicators),
        )
        # The largest part stands for the whole score, which puts them on the checks' scale.
        largest = np.column_stack([numbers, parts[:, first if width else 0 :]]).max(axis=1)
        scale = (np.maximum(own, 0.05) / np.where(largest > 0, largest, 1))[:, None]
        numbers, parts = numbers * scale, parts * scale
        if context := encoder.context:
            numbers[:, encoder.sizes] = group_size_scores(context, encoder.sizes, cells)
            for follower in context.followers:  # which stood in for its missing leader
                leader = context.leaders[follower]
                numbers[:, follower] += np.where(gaps[:, leader], numbers[:, leader], 0)
        if encoder.rarity:
            main = RareValues(encoder.rarity).share_out(cells, parts[:, 0])
        else:  # a filled gap is our guess, not the user's value
            main = self._of_numbers(cells, np.where(gaps, -np.inf, numbers))
        shared = np.where(matrix[:, first:] > 0, parts[:, first:], -np.inf)
        values = [(schema.categories[column], code) for column, code in encoder.indicators]

        def describe(row: int, chosen: list[int]) -> dict[int, Wording]:
            count = len(main.columns)
            words = main.describe(row, [at for at in chosen if at < count])
            for at in chosen:
                if at >= count:
                    feature, code = values[at - count]
                    message = f"{feature.cite(code)} is common among the known anomalies"
                    words[at] = Wording("combination", None, message)
            return words

        columns = [*main.columns, *(feature.name for feature, _ in values)]
        return Explanation(columns, np.column_stack([main.scores, shared]), describe)

    def _of_numbers(self, cells: Cells, parts: np.ndarray) -> Explanation:
        schema = cells.schema

        def describe(row: int, chosen: list[int]) -> dict[int, Wording]:
            return word_numbers(schema.numbers, self.relations, cells.numbers[row].tolist(), chosen)

        context = self.encoder.context
        words = GroupWords(context, cells).word if context else describe
        return Explanation([*schema.number_sources], parts, words)


def _net_parts(parts: np.ndarray, relations: list[list[Relation]]) -> np.ndarray:
    """Set each negative part against the positive parts of the columns that move with it.

    In an exact explanation, two closely tied columns can have huge parts of opposite sign that
    add up to little. Left alone, the positive one would crowd out the row's real fault.
    """
    net = parts.copy()
    for column in np.flatnonzero((parts < 0).any(axis=0)):
        partners = [relation.partner for relation in relations[column]]
        credit = np.maximum(parts[:, partners], 0)
        total = credit.sum(axis=1, keepdims=True)
        shares = np.divide(credit, total, out=np.zeros_like(credit), where=total > 0)
        net[:, partners] += shares * np.minimum(parts[:, [column]], 0)
    return net
