"""The order of the steps, from an opened input to its scores: for a new fit, or a saved model."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

import ad_core
from ad_table._checks.base import Training
from ad_table._checks.review import Review
from ad_table._checks.table_model import TableModel
from ad_table._drift.profile import BIN_ROWS, Profile
from ad_table._engine.later_share import threshold_for_later_rows
from ad_table._engine.scorer import Scorer
from ad_table._engine.series_scorer import SeriesScorer
from ad_table._engine.table_scorer import TableScorer
from ad_table._errors import InputError
from ad_table._features.counts import ValueCounts
from ad_table._features.encoder import Encoder, choose_view
from ad_table._features.row_order import canonical_order
from ad_table._io.dataset import Dataset
from ad_table._persist.model import Model
from ad_table._schema.cells import Cells
from ad_table._schema.inference import ColumnOptions, Sample, infer_like
from ad_table._schema.number_feature import NumberFeature, sample_rows
from ad_table._schema.partition import Partition
from ad_table._schema.skipped_rows import FEWEST_ROWS, Skip
from ad_table._series.fitted import Fitter, SeriesModel
from ad_table._series.ordering import are_dates
from ad_table._wording import counted, quoted


def fit_and_score(
    sample: Sample,
    detector: ad_core.Detector,
    train_rows: int | None,
    review: Review,
    rules: Sequence[str] = (),
) -> Scorer:
    share = getattr(detector, "contamination", "auto")
    share = None if isinstance(share, str) else share
    check_rows(sample.rows)
    ad_core.report_progress("fitting", 0, 1)
    if detector.kind == "series":
        if rules:
            raise InputError("--rule judges the rows of a table, so it cannot go with a series")
        sample = _with_every_series(sample.viewed_as(sample.cells))
        fitter = Fitter(detector, are_dates(sample.rows), train_rows)
        return SeriesScorer(sample, fitter, share)
    sample, order, training = prepare(sample, detector.kind == "labelled", train_rows)
    model = TableModel.learn(detector, replace(training, rules=rules))
    if not getattr(detector, "has_pattern_", True) and sample.rows.known.any():
        sample.notes.append("the --known rows show no common pattern, so few rows are flagged")
    sampled = len(order) if training.is_sample else None
    few = training.cells.take(sample_rows(len(order), BIN_ROWS))
    count_training = partial(Profile.learn, few, training.all_rows)
    del training  # it holds a copy of the cells
    if review and share is not None:  # the share is of the flags before the verdicts
        model = replace(model, threshold=TableScorer(sample, model, share, order).threshold)
    scorer = TableScorer(sample, model, None if review else share, order, review)
    scorer.sampled, scorer.count_training = sampled, count_training
    if share is not None and train_rows is None and sampled is None:
        hidden = partial(_score_hidden, sample, detector)
        unknown = order[~sample.rows.known[order]]
        scorer.later_threshold = partial(threshold_for_later_rows, hidden, unknown, share)
    scorer.notes += _time_advice(sample.rows)
    return scorer


def score_with(model: Model, dataset: Dataset, options: ColumnOptions, review: Review) -> Scorer:
    fit = model.fit
    if options.id is None and len(ids := dataset.like.matches(model.id_column or "\0")):
        options = replace(options, id=ids[0])
    if not isinstance(fit, SeriesModel):
        sample = infer_like(dataset, options, model.schema, None, None)
        if model.profile is None:
            sample.notes.append(
                "this model is of version 0.1.0 and cannot tell drift; fit it again"
            )
        return TableScorer(sample, fit, review=review, profile=model.profile)
    kind = "any" if fit.are_dates else "number"
    sample = _with_every_series(infer_like(dataset, options, model.schema, model.time, kind))
    return SeriesScorer(sample, fit.fitter_for(are_dates(sample.rows)), None, fit)


def prepare(
    sample: Sample, labelled: bool, train_rows: int | None, count_all: bool = True
) -> tuple[Sample, np.ndarray, Training]:
    """Choose the training rows and their order, and how the detector will see them."""
    rows, dataset, clean = sample.rows, sample.dataset, train_rows is not None
    if (stop := train_rows or dataset.rows) > dataset.rows:
        raise InputError(
            f"--train-rows is {stop:,}, but {rows.table.name} has {dataset.rows:,} rows"
        )
    trained = rows.judged & sample.drawn & ~(rows.known & clean)
    if clean and trained.sum() < FEWEST_ROWS:
        raise InputError(
            f"--train-rows leaves {counted(int(trained.sum()), 'usable row')} to learn from; "
            f"it takes at least {FEWEST_ROWS}"
        )
    trained |= rows.judged & (rows.known | sample.parser.labels.is_cleared(rows.table)) & labelled
    order = canonical_order(rows.cells, rows.known, trained)
    cells, was_grouped = rows.cells.in_order(order), bool(rows.cells.schema.by)
    cells = cells.with_numbers_as(_typical_of(cells, clean))
    given = rows.cells.with_numbers_as(cells.schema.numbers)
    sample = sample.viewed_as(choose_view(given, cells, sample.free_categories))
    for name in () if was_grouped else sample.cells.schema.by:
        sample.notes.append(
            f"judged each row against others with its {quoted(name)}, which explains much of how "
            f"the numbers vary; --use {quoted(f'{name}=category', 200)} turns that off"
        )
    counts = None
    if count_all and sample.drawn.sum() < stop:
        counts = ValueCounts.of(replace(sample.partitions, stop=stop, clean=clean))
        sample = _with_values_of(counts, sample)
    cells = replace(cells, schema=sample.cells.schema, groups=sample.cells.groups[order])
    encoder = Encoder.learn(cells, rows.known[order] if labelled else None, counts)
    has_gaps = np.isnan(sample.cells.numbers).any(axis=1)[sample.rows.judged].any()
    if has_gaps or (count_all and dataset.whole is None):
        encoder = encoder.ready_for_gaps(cells)
    all_rows = replace(sample.partitions, stop=stop, clean=clean)
    within = (np.cumsum(trained) - 1)[order]
    return (
        sample,
        order,
        Training(sample.rows.take(trained), within, cells, all_rows, counts, encoder),
    )


def _score_hidden(sample: Sample, detector: ad_core.Detector, positions: np.ndarray) -> np.ndarray:
    drawn = sample.drawn.copy()
    drawn[positions] = False
    rest = replace(sample, drawn=drawn, notes=[], free_categories=[])
    rest, _, training = prepare(rest, detector.kind == "labelled", None, count_all=False)
    model = TableModel.learn(deepcopy(detector), training).bind(rest.partitions)
    return model.score(rest.rows.take(np.sort(positions)))


def check_rows(rows: Partition) -> None:
    judged, known = rows.judged | (rows.skips == Skip.NO_TIME), rows.known
    if (count := int(judged.sum())) < FEWEST_ROWS:
        raise InputError(
            f"found only {counted(count, 'row')} with values; it takes at least {FEWEST_ROWS} "
            "to tell what is usual"
        )
    if known[judged].all():
        raise InputError("--known marks every row, which leaves none to judge")
    if known.any() and not known[judged].any():
        raise InputError("none of the --known rows has a value in any column used")


def _with_every_series(sample: Sample) -> Sample:
    """So that a series has one name in every partition, however its rows spell it."""
    if sample.dataset.whole is not None:
        return sample
    return _with_values_of(
        ValueCounts.of(replace(sample.partitions, stop=sample.dataset.rows)), sample
    )


def _with_values_of(counts: ValueCounts, sample: Sample) -> Sample:
    """The sample's codes stay valid, since the values that it lacks come after its own."""
    found = counts.rows.parser.schema
    schema = replace(sample.cells.schema, categories=found.categories, group=found.group)
    return sample.viewed_as(replace(sample.cells, schema=schema))


def _typical_of(training: Cells, clean: bool) -> list[NumberFeature]:
    """What a reason calls typical must be what the detector was shown."""
    features, some = [], training.numbers[sample_rows(len(training))].T.copy()
    for at, feature in enumerate(training.schema.numbers):
        column = training.numbers[:, at] if np.isnan(some[at]).mean() > 0.5 else some[at]
        if len(present := column[~np.isnan(column)]):
            typical = NumberFeature.learn(feature.name, feature.format, present)
            # The few first rows of --train-rows may lack the decimals that later ones have.
            feature = replace(typical, decimals=max(typical.decimals, feature.decimals * clean))
        elif clean:
            raise InputError(
                f"column {quoted(feature.name)} is empty in the --train-rows; "
                "train on more rows, or --ignore it"
            )
        features.append(feature)
    return features


def _time_advice(rows: Partition) -> list[str]:
    cells = rows.cells
    for date, seconds in zip(cells.schema.dates, cells.dates.T, strict=True):
        steps = np.diff(seconds[:1000])
        is_even = len(steps) >= 100 and np.mean((steps == steps[0]) & (steps != 0)) > 0.9
        if is_even and cells.schema.numbers:
            option = f"--time {quoted(date.name, 200)}"
            return [f"the rows were judged one by one; if they are a time series, add {option}"]
    return []
