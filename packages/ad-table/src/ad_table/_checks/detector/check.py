"""The detector's scores, and each column's part in them."""

from dataclasses import dataclass, replace

import numpy as np

import ad_core
from ad_table._checks.base import Check, Explanation, Training, Wording
from ad_table._checks.detector.culprits import by_repair, net_parts
from ad_table._checks.detector.group_wording import GroupWords
from ad_table._checks.detector.number_wording import NumberWords
from ad_table._checks.findings import WORTH_NAMING
from ad_table._checks.rarity import RareValues
from ad_table._features.encoder import Encoder
from ad_table._features.relations import Relation, learn_relations
from ad_table._features.similar_rows import SimilarRows
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.partition import Partition

# Beyond this, learning to fill gaps only for the reasons would take longer than the fit.
MOST_COLUMNS_TO_REPAIR = 256


@saved("detector check", "encoder", "relations", "detector", "centre", "unit", "similar")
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
    similar: SimilarRows | None = None

    @classmethod
    def fit(cls, detector: ad_core.Detector, training: Training) -> "DetectorCheck":
        cells = training.cells
        labels = (
            training.sample.known[training.order].astype(int)
            if detector.kind == "labelled"
            else None
        )
        verdicts = {}
        if getattr(detector, "learns_from_cleared", False):
            cleared = training.all_rows.parser.labels.is_cleared(training.sample.table)
            verdicts = {"cleared": cleared[training.order]} if cleared.any() else {}
        detector.fit(training.encoder.encode(cells, np.random.default_rng(0)), labels, **verdicts)
        centre = float(np.median(detector.train_scores_))
        unit = detector.threshold_ - centre
        if unit <= 1e-6 * abs(centre):  # most rows tie, so the scores have no scale of their own
            unit = float(np.ptp(detector.train_scores_)) / 2 or abs(centre) or 1.0
        relations = learn_relations(cells.schema.numbers, cells.numbers)
        similar = SimilarRows.learn(cells.schema.numbers, cells.numbers, relations)
        return cls(training.encoder, relations, detector, centre, unit, similar)

    def ready_for_gaps(self, training: Cells) -> "DetectorCheck":
        return replace(self, encoder=self.encoder.ready_for_gaps(training))

    def score(self, rows: Partition, trained: np.ndarray | None = None) -> np.ndarray:
        """``trained`` has each row's place in the training order, or -1, and saves scoring those.

        A row's score must be the one that it would get in a later file. A training score is not,
        if the row had noise in it, or if another library gave it.
        """
        cells, detector = rows.cells, self.detector
        if self._sees_nothing(cells):
            return np.full(len(rows), self.centre)
        if trained is None or not cells.schema.numbers or detector.keeps_foreign_scores:
            return detector.anomaly_score(self.encoder.encode(cells))
        scores, stale = detector.train_scores_[trained], trained < 0
        if self.encoder.gap_filler:
            stale |= np.isnan(cells.numbers).any(axis=1)
        if stale.any():
            scores[stale] = detector.anomaly_score(self.encoder.encode(cells.take(stale)))
        return scores

    def explain(self, rows: Partition) -> Explanation:
        """The parts of the numbers, or of rarity if it is the detector's; then of indicators."""
        encoder, cells, schema = self.encoder, rows.cells, rows.cells.schema
        if self._sees_nothing(cells):
            return Explanation([], np.empty((len(rows), 0)), lambda row, chosen: {})
        matrix, width = encoder.encode(cells), len(schema.numbers)
        first = matrix.shape[1] - len(encoder.indicators)
        with ad_core.progress_to(None):  # one bar for all blocks, not one each
            parts, own = self.detector.explain(matrix), self._on_checks_scale(cells)
            numbers = (
                self._parts_of_numbers(cells, parts[:, :first], own) if width else parts[:, :1]
            )
        # The largest part stands for the whole score, which puts them on the checks' scale.
        largest = np.column_stack([numbers, parts[:, first:]]).max(axis=1, keepdims=True)
        parts = np.column_stack([numbers, parts[:, first:]]) / np.where(largest > 0, largest, 1)
        worthy = (parts >= WORTH_NAMING) | (parts == parts.max(axis=1, keepdims=True))
        scores = np.where(worthy, parts * np.maximum(own, 0.05)[:, None], -np.inf)
        main, shared = scores[:, : numbers.shape[1]], scores[:, numbers.shape[1] :]
        if encoder.rarity:
            found = RareValues(encoder.rarity).share_out(cells, np.maximum(main[:, 0], 0))
        elif encoder.context:
            found = GroupWords(encoder.context, cells).explain(main)
        else:
            words = NumberWords(
                schema.numbers, self.relations, self.similar, cells.numbers, numbers
            )
            found = Explanation([*schema.number_sources], main, words.word)
        shared = np.where(matrix[:, first:] > 0, shared, -np.inf)
        values = [(schema.categories[column], code) for column, code in encoder.indicators]

        def describe(row: int, chosen: list[int]) -> dict[int, Wording]:
            count = len(found.columns)
            words = found.describe(row, [at for at in chosen if at < count])
            for at in chosen:
                if at >= count:
                    feature, code = values[at - count]
                    message = f"{feature.cite(code)} is common among the known anomalies"
                    words[at] = Wording("combination", None, message)
            return words

        columns = [*found.columns, *(feature.name for feature, _ in values)]
        return Explanation(columns, np.column_stack([found.scores, shared]), describe)

    def _sees_nothing(self, cells: Cells) -> bool:
        """In a table of vectors alone, it lends only its scale."""
        return not (cells.schema.numbers or self.encoder.rarity)

    def _on_checks_scale(self, cells: Cells) -> np.ndarray:
        return (self.detector.anomaly_score(self.encoder.encode(cells)) - self.centre) / self.unit

    def _parts_of_numbers(self, cells: Cells, parts: np.ndarray, own: np.ndarray) -> np.ndarray:
        """A filled gap is our guess and not the user's value, so it is never blamed."""
        numbers, width = np.zeros_like(cells.numbers), cells.numbers.shape[1]
        numbers[:, np.delete(np.arange(width), self.encoder.sizes)] = parts
        numbers = np.where(np.isnan(cells.numbers), -np.inf, net_parts(numbers, self.relations))
        numbers[:, self.encoder.sizes] = -np.inf
        if parts.shape[1] > 1 and width <= MOST_COLUMNS_TO_REPAIR:
            return by_repair(numbers, cells, own, self._on_checks_scale)
        return numbers
