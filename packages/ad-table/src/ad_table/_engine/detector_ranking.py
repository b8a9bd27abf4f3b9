"""Order detectors for a file without labels, and compare that order with the true one."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import clone

import ad_adrank
from ad_core import progress_to, report_progress
from ad_core.numerics import landmarks
from ad_table._engine import grading, pipeline
from ad_table._engine.detector_choice import refusals_of
from ad_table._errors import InputError
from ad_table._io.listing import Listing
from ad_table._io.opening import Batching, opened_input
from ad_table._io.options import TextOptions
from ad_table._schema.column_counts import ColumnCounts
from ad_table._schema.inference import ColumnOptions, infer
from ad_table._schema.labels import check_gradable
from ad_table._schema.survey import ColumnUse, Spelling

# The true order takes a fit of every detector, and some are quadratic in the rows.
_MOST_TRUTH_ROWS = 20_000


@dataclass(frozen=True)
class TrueOrder:
    """Each detector's grade on the ``rows`` that have a label; one that failed has none.

    ``spearman`` correlates the AUROCs with the ranking's scores. It is None if either is constant.
    """

    rows: int
    auroc: dict[str, float]
    average_precision: dict[str, float]
    spearman: float | None

    def place(self, name: str) -> int:
        """From 1. Detectors that tie share a place."""
        return 1 + sum(auroc > self.auroc[name] for auroc in self.auroc.values())


@dataclass(frozen=True)
class Comparison:
    """``ranking`` is made without the labels. ``columns`` and ``notes`` are as in a ``Result``."""

    ranking: ad_adrank.Ranking
    truth: TrueOrder | None
    rows: int
    columns: list[ColumnUse]
    notes: list[str]


def rank(
    frame_or_path: Any,
    *,
    detector: str | Iterable[str] | None = None,
    method: str = "suspects",
    training: str = "mixed",
    seed: int = 0,
    scheduler: Any = None,
    **options: Any,
) -> Comparison:
    """Order detectors by how well they suit an input, of any kind that ``detect`` takes.

    It works for ruling out detectors that suit the table badly. It fails when the real anomalies
    are unlike the stand-ins that ``ad_adrank.rank`` draws, which only ``truth`` can show.

    The keywords are the options of ``ad rank``. ``options`` are those of ``detect`` that concern
    columns and reading, and ``truth``. A ``scheduler`` fits the detectors on its workers.

    >>> import polars as pl
    >>> frame = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    >>> sorted(rank(frame, detector=["pca", "mahalanobis"]).ranking.order)
    ['mahalanobis', 'pca']
    """
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed takes a whole number from 0 to {2**31 - 1:,}")
    if training == "clean" and options.get("truth") is not None:
        raise InputError("--training clean means no anomalies, and --truth marks some; drop one")
    text = TextOptions(**{key: options.pop(key) for key in vars(TextOptions()) if key in options})
    spelling = Spelling.checked(options.pop("decimal", None), options.pop("date_order", None))
    if unknown := options.keys() - {"id", "ignore", "use", "by", "truth"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    listing = Listing.of(frame_or_path)
    with opened_input(frame_or_path, listing, text, Batching(scheduler)) as dataset:
        sample = infer(dataset, ColumnOptions(spelling, **options))
    pipeline.check_rows(sample.rows)
    sample, used, rows = pipeline.prepare(sample, labelled=False, train_rows=None, count_all=False)
    matrix = rows.encoder.encode(rows.cells, np.random.default_rng(0))
    notes, labels = sample.notes + ColumnCounts.of(sample.rows).notes(), None
    if sample.drawn.sum() < dataset.rows:
        notes = [*sample.notes, f"used a random sample of {sample.drawn.sum():,} rows"]
    if given := sample.rows.truth:
        labels = np.where(given.labelled, given.anomalous, np.nan)[used]
        check_gradable(int((labels == 1).sum()), int((labels >= 0).sum()), known_left_out=False)
    with ExitStack() as stack, refusals_of("cannot rank"):
        if scheduler is not None:
            from ad_table._io.cluster import Cluster  # it loads Dask

            cluster = stack.enter_context(closing(Cluster(scheduler)))
            stack.enter_context(parallel_config("dask", client=cluster.client))
        ranking = ad_adrank.rank(matrix, detector, method, training, seed)
    notes += [f"{name} failed: {error}" for name, error in ranking.failures.items()]
    truth = None if labels is None else _true_order(ranking, matrix, labels, seed, notes)
    return Comparison(ranking, truth, dataset.rows, sample.rows.uses, notes)


def _true_order(
    ranking: ad_adrank.Ranking, matrix: np.ndarray, labels: np.ndarray, seed: int, notes: list[str]
) -> TrueOrder:
    """``labels`` holds 1, 0, or NaN for a row without one. Every labelled row is graded."""
    labelled = ~np.isnan(labels)
    anomalous = labels[labelled] == 1
    sample = landmarks(len(matrix), _MOST_TRUTH_ROWS, seed)
    if len(sample) < len(matrix):
        notes.append(f"for the true order, each detector was fitted on {len(sample):,} random rows")
    auroc, precision = {}, {}
    for done, name in enumerate(ranking.draws):
        report_progress("grading", done, len(ranking.draws))
        try:
            with progress_to(None):
                fitted = clone(ranking.detectors[name]).fit(matrix[sample])
                if len(sample) < len(matrix):
                    scores = fitted.anomaly_score(matrix[labelled])
                else:
                    scores = fitted.train_scores_[labelled]
        except ValueError as error:
            notes.append(f"{name} has no true grade: {' '.join(str(error).split())}")
            continue
        marks = grading.grade(partial(list, [(anomalous, scores, scores > fitted.threshold_)]))
        auroc[name], precision[name] = marks.auroc, marks.average_precision
    by_name, spearman = ranking.scores, None
    guessed, true = [by_name[name] for name in auroc], list(auroc.values())
    if len(set(guessed)) > 1 and len(set(true)) > 1:
        from scipy.stats import spearmanr  # slow to load

        spearman = float(spearmanr(guessed, true).statistic)
    return TrueOrder(len(anomalous), auroc, precision, spearman)
