"""Join each batch to its verdicts, and write it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ad_core import report_progress
from ad_table.batched.scoring import Explainer, Judge
from ad_table.errors import InputError
from ad_table.files.atomic import draft_folder, replacing_folder
from ad_table.files.frames import extend_pandas
from ad_table.files.places import Output, naming_failures, writing_to
from ad_table.files.reading import PARQUET_ENDINGS
from ad_table.files.writing import Writer, write_parquet
from ad_table.outcomes import reasons_by_row
from ad_table.rows import TOO_SHORT
from ad_table.table import Table
from ad_table.verdicts import VERDICT_COLUMNS, Standing, build_verdicts, with_verdicts


@dataclass(frozen=True)
class Slip:
    """All that one batch must be told to finish its rows. Only the ``chosen`` ones are kept."""

    number: int
    standing: Standing
    chosen: np.ndarray
    explained: np.ndarray
    remarked: np.ndarray
    told: Any


def slips(judge: Judge, last_rank: int, output: Output | None) -> Iterator[Slip]:
    batches = zip(judge.ledger.batches(judge.threshold), judge.tell(last_rank), strict=True)
    for number, ((standing, remarked), told) in enumerate(batches):
        chosen = standing.chosen_for(output)
        explained = np.flatnonzero(chosen & standing.explained(last_rank))
        yield Slip(number, standing, chosen, explained, remarked[chosen[remarked]], told)


def finished_rows(table: Table, explainer: Explainer, slip: Slip) -> Table:
    rows, texts = np.union1d(slip.explained, slip.remarked), {}
    if len(rows):
        outcome = explainer.outcome(table.take(rows), slip.told)
        # Nothing in a row itself shows that its series is too short.
        outcome.intake.skipped[TOO_SHORT] = np.flatnonzero(
            outcome.intake.judged & ~slip.standing.judged[rows]
        )
        found = reasons_by_row(outcome, np.isin(rows, slip.explained), np.ones(len(rows), bool))
        texts = dict(zip(rows[list(found)].tolist(), found.values(), strict=True))
    return with_verdicts(table, build_verdicts(slip.standing, texts), slip.chosen)


def finished_partition(table: Table, explainer: Explainer, slip: Slip) -> Any:
    finished = finished_rows(table, explainer, slip)
    return extend_pandas(table.pandas_frame, finished, len(VERDICT_COLUMNS))


def write(judge: Judge, last_rank: int, output: Output, writer: Writer) -> None:
    """A worker writes a part under a fixed name, so one that is written twice still counts once."""
    dataset = judge.dataset
    # A batch that has none of the chosen rows is not read, but the first gives the header.
    needed = list(range(len(dataset.batches)))
    if output.top or output.flagged_only:
        batches = judge.ledger.batches(judge.threshold)
        needed = [n for n, (b, _) in enumerate(batches) if n == 0 or b.chosen_for(output).any()]

    def run(function: Callable[..., Any], *shared: Any) -> closing[Any]:
        kept = set(needed)
        each = (slip for slip in slips(judge, last_rank, output) if slip.number in kept)
        return closing(
            dataset.map(function, "writing", judge.explainer, *shared, each=each, only=needed)
        )

    if output.is_folder:
        with (
            naming_failures(output.path),
            replacing_folder(output.path) as draft,
            run(_write_part, output, writer, draft) as parts,
        ):
            _check_arrived(list(parts), output)
    elif dataset.runner.is_remote and not output.top and output.ending != ".xlsx":
        with (
            naming_failures(output.path),
            draft_folder(output.path) as draft,
            run(_write_part, output, writer, draft) as parts,
        ):
            _join(_check_arrived(list(parts), output), output)
    else:
        with run(finished_rows) as tables, writing_to(output.path) as file:
            writer.write(tables, file)


def _write_part(
    table: Table, explainer: Explainer, output: Output, writer: Writer, draft: Path, slip: Slip
) -> Path:
    if not draft.is_dir():
        raise InputError(
            f"cannot write {output.path}: a worker cannot see its folder; on a cluster, the "
            "output must have one path on every machine"
        )
    name, rows = output.part_name(slip.number), finished_rows(table, explainer, slip)
    with writing_to(draft / name, output.path / name if output.is_folder else output.path) as file:
        writer.write([rows], file, with_header=output.is_folder or slip.number == 0)
    return draft / name


def _check_arrived(parts: list[Path], output: Output) -> list[Path]:
    for part in parts:
        if not part.is_file():
            raise InputError(f"cannot write {output.path}: its part {part.name} has gone missing")
    return parts


def _join(parts: list[Path], output: Output) -> None:
    def in_turn() -> Iterator[Path]:
        for done, part in enumerate(parts):
            report_progress("joining the parts", done, len(parts))
            yield part
            part.unlink()  # so that the disk need not hold the rows twice

    with writing_to(output.path) as file:
        if output.ending in PARQUET_ENDINGS:
            schema = pl.Schema(pl.read_parquet_schema(parts[0].read_bytes()))
            write_parquet((pl.read_parquet(part.read_bytes()) for part in in_turn()), schema, file)
        else:  # gzip files, too, may be put end to end
            for part in in_turn():
                with part.open("rb") as source:
                    shutil.copyfileobj(source, file)
