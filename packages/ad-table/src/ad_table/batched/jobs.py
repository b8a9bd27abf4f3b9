"""``detect`` and ``score`` as passes over the batches of a dataset."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import ad_core
from ad_table.batched.census import Census, TrainingRows
from ad_table.batched.dataset import Dataset
from ad_table.batched.groups import measurer_of
from ad_table.batched.rereading import Rereader
from ad_table.batched.result import BatchedResult
from ad_table.batched.sampling import Labelling, Sample, draw, usual_sample_rows
from ad_table.batched.scoring import Judge, TableJudge
from ad_table.batched.series.judge import SeriesJudge
from ad_table.encoding.encoder import Population
from ad_table.fitting import check_train_rows, choose_training, fit_rows
from ad_table.intake import Intake
from ad_table.model import Model, TableFit
from ad_table.outcomes import series_rows
from ad_table.series.fitted import Fitter
from ad_table.table import Table

Surveyor = Callable[[Table], Intake]


def detect_in_batches(
    dataset: Dataset,
    survey: Surveyor,
    choice: tuple[str, dict[str, Any], ad_core.Detector],
    known: str | None,
    truth: str | None,
    train_rows: int | None,
    sample_rows: int | None,
) -> BatchedResult:
    name, settings, detector = choice
    is_series = detector.kind == "series"
    if not is_series:
        check_train_rows(train_rows, dataset.rows, dataset.like.name)
    rows = dataset.rows if is_series else train_rows or dataset.rows
    drawn = draw(rows, sample_rows or usual_sample_rows(dataset))
    sample = Sample.of(dataset, drawn, Labelling.find(dataset.like, known, truth))
    intake = survey(sample.table)
    share = getattr(detector, "contamination", "auto")
    share = None if isinstance(share, str) else share

    judge: Judge
    if is_series:
        intake = intake.viewed_as(intake.cells)
        reader = Rereader.like(intake, sample, intake.cells.schema, dataset)
        intake, census = _with_every_value(intake, dataset, TrainingRows(reader, dataset.rows))
        reader = census.training.reader
        fitter = Fitter(detector, series_rows(intake).are_dates, train_rows)
        judge = SeriesJudge(dataset, reader, intake, fitter, None, share)
        model, sampled = intake.model_of(name, settings, judge.first_fit()), judge.sampled
        return BatchedResult(model, intake, judge, sampled)

    clean, population = train_rows is not None, None
    intake, training = choose_training(detector, intake, sample.drawn, clean)
    reader = Rereader.like(intake, sample, intake.cells.schema, dataset)
    sampled = int(training.sum()) if len(drawn) < rows else None
    if sampled:
        intake, census = _with_every_value(intake, dataset, TrainingRows(reader, rows, clean))
        reader = census.training.reader
        has_context = reader.schema.group and reader.schema.numbers
        population = Population(measurer_of(census) if has_context else None, census.recount)
    fit = fit_rows(detector, intake, training, population).lasting_fit()
    judge = TableJudge(dataset, reader, fit, share)
    return BatchedResult(intake.model_of(name, settings, fit), intake, judge, sampled)


def score_in_batches(
    dataset: Dataset, survey: Surveyor, model: Model, truth: str | None
) -> BatchedResult:
    """The sample only settles how the cells are spelt, and where to cut a series."""
    is_table = isinstance(model.fit, TableFit)
    drawn = np.arange(0) if is_table else draw(dataset.rows, usual_sample_rows(dataset))
    sample = Sample.of(dataset, drawn, Labelling.find(dataset.like, None, truth))
    intake = survey(sample.table)
    # The survey has added the sample's own values and period to the model's.
    here = dict(zip(model.schema.sources, intake.cells.schema.sources, strict=True))
    reader = Rereader.like(intake, sample, model.schema.renamed(here), dataset)
    judge: Judge
    if isinstance(model.fit, TableFit):
        judge = TableJudge(dataset, reader, model.fit, None)
    else:
        # So that a new series has one name in every batch, however its rows spell it.
        reader = Census.take(dataset, TrainingRows(reader, dataset.rows)).training.reader
        fitter = model.fit.fitter_for(series_rows(intake))
        judge = SeriesJudge(dataset, reader, intake, fitter, model.fit, None)
    return BatchedResult(model, intake, judge, None)


def _with_every_value(
    intake: Intake, dataset: Dataset, training: TrainingRows
) -> tuple[Intake, Census]:
    """The sample's codes stay valid, since the values that it lacks come after its own."""
    census = Census.take(dataset, training)
    found = census.training.reader.schema
    schema = replace(intake.cells.schema, categories=found.categories, group=found.group)
    return intake.viewed_as(replace(intake.cells, schema=schema)), census
