"""Find the rows that verdicts are about, and report those that are gone or have changed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.dataset import Dataset
from ad_table._io.fingerprints import cell_keys, columns_of, fingerprints, keys_in
from ad_table._io.table import Table
from ad_table._io.verdicts import Verdicts
from ad_table._wording import counted

Line = dict[str, Any]


def match_rows(
    verdicts: Verdicts, dataset: Dataset, id_column: Callable[[], str | None]
) -> tuple[list[tuple[Line, list[int]]], list[Line], list[str]]:
    """The lines with their rows' positions; the lines about whole problems; and notes.

    A row is known by what the line says of its cells, so it may have moved. Its number only
    decides among equal rows, or if the line says nothing else.
    """
    lines, cells = verdicts.lines, verdicts.cells
    if lines["id"].is_not_null().any():
        if (name := id_column()) is None:
            raise InputError(f"--feedback: {verdicts.name} has ids; say of which column, with --id")
        columns = [*(c for c in cells.frame if c.name != name), lines["id"]]
        cells = Table.from_columns([*(c.name for c in columns[:-1]), name], columns)
    names = cells.frame.columns
    said = np.zeros(len(lines), dtype=bool)
    for name in names:
        said |= (keys_in(cells, name) != "").to_numpy()
    marks = fingerprints(cells, names)
    by_cells = _search(dataset, names, set(marks), cells) if said.any() else {}
    by_fingerprint = _by_fingerprint(lines, dataset)

    matched, problems, lost = [], [], []
    for at, line in enumerate(lines.iter_rows(named=True)):
        number = line["row"] or (line["line"] if verdicts.has_every_row and said[at] else 0)
        numbered = [number - 1] if 0 < number <= dataset.rows else []
        if line["fingerprint"]:
            rows = by_fingerprint.get(line["fingerprint"], [])
        elif said[at]:
            rows = by_cells.get(marks[at], [])
        elif line["row"] is None and line["kind"]:
            problems.append(line)
            continue
        else:
            rows = numbered
        if rows:
            matched.append((line, numbered if numbered and numbered[0] in rows else rows))
        else:
            lost.append((at, line["line"], bool(numbered)))

    stale = _with_other_value(matched, dataset)
    if lost and (name := id_column()) in names:
        ids = fingerprints(cells, [name])
        present = _search(dataset, [name], {ids[at] for at, *_ in lost}, cells)
        lost = [(at, line, ids[at] in present) for at, line, _ in lost]
    changed = sorted([*stale, *(line for _, line, is_there in lost if is_there)])
    gone = [line for _, line, is_there in lost if not is_there]
    notes = _left_out(verdicts.name, changed, "whose row has changed")
    notes += _left_out(verdicts.name, gone, f"matching no row of {dataset.like.name}")
    return [each for each in matched if each[0]["line"] not in stale], problems, notes


def _by_fingerprint(lines: pl.DataFrame, dataset: Dataset) -> dict[str, list[int]]:
    """The whole input is searched only if some row is not where its line says."""
    by_ending: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for fingerprint, row in lines.drop_nulls("fingerprint").select("fingerprint", "row").rows():
        start, _, ending = fingerprint.partition("-")
        by_ending[ending].add((start, (row or 0) - 1))
    found: dict[str, list[int]] = {}
    for ending, claims in by_ending.items():
        columns, wanted = columns_of(ending, dataset.like), {start for start, _ in claims}
        positions = np.unique([row for _, row in claims if 0 <= row < dataset.rows]).astype(int)
        pairs = _having(dataset.take(positions), columns, wanted, {})
        rows = (
            _grouped([pairs]) if claims <= set(pairs) else _search(dataset, columns, wanted, None)
        )
        found |= {f"{start}-{ending}": own for start, own in rows.items()}
    return found


def _search(
    dataset: Dataset, columns: Sequence[str], wanted: set[str], cells: Table | None
) -> dict[str, list[int]]:
    """The positions of the rows with each fingerprint. Their ``cells``, if known, save time."""
    keys = {} if cells is None else {name: keys_in(cells, name).unique() for name in columns}
    shared = columns, dataset.runner.share(wanted), dataset.runner.share(keys)
    return _grouped(list(dataset.map(_having, "matching verdicts", *shared)))


def _having(
    table: Table, columns: Sequence[str], wanted: set[str], keys: dict[str, pl.Series]
) -> list[tuple[str, int]]:
    for name, own in keys.items():
        table = table.take(np.flatnonzero(keys_in(table, name).is_in(own.implode())))
    pairs = zip(fingerprints(table, columns), table.input_rows.tolist(), strict=True)
    return [pair for pair in pairs if pair[0] in wanted]


def _grouped(parts: list[list[tuple[str, int]]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for fingerprint, position in (pair for part in parts for pair in part):
        rows[fingerprint].append(position)
    return rows


def _with_other_value(matched: list[tuple[Line, list[int]]], dataset: Dataset) -> set[int]:
    """The lines of a findings file whose cell now holds something else."""
    checked = [(line, rows[0]) for line, rows in matched if line["column"] and line["value"]]
    if not checked:
        return set()
    table = dataset.take(np.unique([row for _, row in checked]))
    now = {name: keys_in(table, name) for name in {line["column"] for line, _ in checked}}
    then = cell_keys(pl.Series([line["value"] for line, _ in checked]))
    return {
        line["line"]
        for (line, row), key in zip(checked, then, strict=True)
        if now[line["column"]][int(np.searchsorted(table.input_rows, row))] != key
    }


def _left_out(name: str, lines: list[int], why: str) -> list[str]:
    if not lines:
        return []
    first = ", ".join(map(str, lines[:5])) + ", ..." * (len(lines) > 5)
    where = f"line{'s' * (len(lines) > 1)} {first} below the header"
    return [f"{name}: left out {counted(len(lines), 'verdict')} {why} ({where})"]
