"""Join each partition to its results, and write it."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ad_core import report_progress
from ad_table._engine.score_store import Standing
from ad_table._engine.scorer import Scorer
from ad_table._errors import InputError
from ad_table._io import atomic, frames, reading
from ad_table._io.dataset import on_batch
from ad_table._io.output_paths import Output, naming_failures, writing_to
from ad_table._io.places import Place
from ad_table._io.result_columns import RESULT_COLUMNS, with_results
from ad_table._io.table import Table
from ad_table._io.writing import Writer, write_parquet


@dataclass(frozen=True)
class PartitionResults:
    """All that it takes to finish a partition's rows. Only the ``chosen`` ones are kept."""

    number: int
    standing: Standing
    chosen: np.ndarray
    reasons: dict[int, str]

    def columns(self) -> pl.DataFrame:
        standing = self.standing
        reasons = pl.repeat(None, len(self.chosen), dtype=pl.String, eager=True)
        if self.reasons:
            reasons.scatter(np.array([*self.reasons]) - standing.start, [*self.reasons.values()])
        columns = standing.scores, standing.ranks, standing.flags, reasons
        return pl.DataFrame(dict(zip(RESULT_COLUMNS, columns, strict=True)))


def results(scorer: Scorer, last_rank: int, output: Output | None) -> Iterator[PartitionResults]:
    explained = [
        b.start + np.flatnonzero(b.chosen_for(output) & b.explained(last_rank))
        for b in scorer.standings()
    ]
    each = zip(scorer.standings(), scorer.reasons(np.concatenate(explained)), strict=True)
    return (PartitionResults(n, b, b.chosen_for(output), own) for n, (b, own) in enumerate(each))


def finished_rows(table: Table, own: PartitionResults) -> Table:
    return with_results(table, own.columns(), own.chosen)


def dask_frame(scorer: Scorer, last_rank: int) -> Any:
    """The user's Dask frame with the results, for them to compute."""
    import dask.dataframe

    dataset, theirs = scorer.dataset, scorer.dataset.frame
    parts = [
        dataset.runner.later(on_batch, dataset.task(_finished_pandas, own.number), own)
        for own in results(scorer, last_rank, None)
    ]
    like = with_results(dataset.like, RESULT_COLUMNS.to_frame())
    meta = frames.extend_pandas(theirs._meta, like, len(RESULT_COLUMNS))
    divisions = None
    if theirs.known_divisions:
        divisions = tuple(theirs.divisions[n] for n in (*dataset.partition_numbers, -1))
    return dask.dataframe.from_delayed(parts, meta, divisions, verify_meta=False)


def _finished_pandas(table: Table, own: PartitionResults) -> Any:
    return frames.extend_pandas(table.pandas_frame, finished_rows(table, own), len(RESULT_COLUMNS))


def write(scorer: Scorer, last_rank: int, output: Output, writer: Writer) -> None:
    """A worker writes a part under a fixed name, so one that is written twice still counts once."""
    dataset = scorer.dataset
    # A partition that has none of the chosen rows is not read, but the first gives the header.
    needed = {n for n, b in enumerate(scorer.standings()) if not n or b.chosen_for(output).any()}
    each = (own for own in results(scorer, last_rank, output) if own.number in needed)
    run = partial(dataset.map, each=each, only=sorted(needed))
    if output.is_standard_output:
        with closing(run(finished_rows, "writing")) as tables:
            return writer.print(tables)
    workers_write = dataset.runner.is_remote and not output.top and output.ending != ".xlsx"
    if not (output.is_folder or workers_write):
        with closing(run(finished_rows, "writing")) as tables, writing_to(output.path) as file:
            return writer.write(tables, file)
    folder = atomic.replacing_folder if output.is_folder else atomic.draft_folder
    with naming_failures(output.path), folder(output.path) as draft:
        parts = list(run(_write_part, "writing", output, writer, draft))
        there = {entry.name for entry in draft.iterdir()}
        if lost := next((part.name for part in parts if part.name not in there), None):
            raise InputError(f"cannot write {output.path}: its part {lost} has gone missing")
        if not output.is_folder:
            _join(parts, output)


def _write_part(
    table: Table, output: Output, writer: Writer, draft: Place, own: PartitionResults
) -> Place:
    if not draft.is_dir():
        raise InputError(
            f"cannot write {output.path}: a worker cannot see its folder; on a cluster, the "
            "output must have one path on every machine, or be in an object store"
        )
    name, rows = output.part_name(own.number), finished_rows(table, own)
    with writing_to(draft / name, output.path / name if output.is_folder else output.path) as file:
        writer.write([rows], file, with_header=output.is_folder or own.number == 0)
    return draft / name


def _join(parts: list[Place], output: Output) -> None:
    def in_turn() -> Iterator[Place]:
        for done, part in enumerate(parts):
            report_progress("joining the parts", done, len(parts))
            yield part
            part.unlink()  # so that the disk need not hold the rows twice

    with writing_to(output.path) as file:
        if output.ending in reading.PARQUET_ENDINGS:
            schema = pl.Schema(pl.read_parquet_schema(parts[0].read_bytes()))
            write_parquet((pl.read_parquet(part.read_bytes()) for part in in_turn()), schema, file)
        else:  # gzip files, too, may be put end to end
            for part in in_turn():
                with part.open("rb") as source:
                    shutil.copyfileobj(source, file)
