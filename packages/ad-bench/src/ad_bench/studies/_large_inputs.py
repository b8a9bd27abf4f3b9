"""Synthetic inputs that are written a part at a time, with anomalies planted in every part."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

COLUMNS, PART_ROWS, PLANTED_A_PART = 10, 1_000_000, 20
_SHOPS, _MACHINES = 50_000, 20


def planted_rows(part: int) -> np.ndarray:
    """Counted from the part's start."""
    return np.random.default_rng(part).choice(PART_ROWS, PLANTED_A_PART, replace=False)


def _table(part: int, parts: int, is_sorted: bool) -> np.ndarray:
    """Three Gaussian factors and noise. The first column is the first factor."""
    mixing = np.random.default_rng(0).normal(size=(3, COLUMNS))
    random = np.random.default_rng([1, part])
    factors = random.normal(size=(PART_ROWS, 3))
    if is_sorted:
        factors[:, 0] = ndtri((part + (np.arange(PART_ROWS) + 0.5) / PART_ROWS) / parts)
    table = factors @ mixing + random.normal(0, 0.3, (PART_ROWS, COLUMNS))
    table[:, 0] = factors[:, 0]
    table[planted_rows(part), random.integers(1, COLUMNS, PLANTED_A_PART)] += 5
    return table


def _series(part: int) -> pl.DataFrame:
    """The machines take turns, row by row."""
    rows, random = part * PART_ROWS + np.arange(PART_ROWS), np.random.default_rng([2, part])
    step, machine = np.divmod(rows, _MACHINES)
    values = np.sin(step[:, None] / np.array([7, 11, 13, 17]) + machine[:, None])
    values += random.normal(0, 0.1, values.shape)
    values[planted_rows(part), 0] += 3
    return pl.DataFrame(values).with_columns(step=step, machine=machine)


def parts_of(kind: str, rows: int) -> Iterator[pl.DataFrame]:
    """``kind`` is "random", "sorted", "grouped" or "series"."""
    parts = rows // PART_ROWS
    for part in range(parts):
        if kind == "series":
            yield _series(part)
            continue
        table = _table(part, parts, kind == "sorted")
        if kind != "grouped":
            yield pl.DataFrame(table)
            continue
        shop = np.random.default_rng([3, part]).integers(0, _SHOPS, PART_ROWS)
        levels = np.random.default_rng(4).normal(0, 20, (_SHOPS, COLUMNS - 1))
        yield pl.DataFrame(table[:, 1:] + levels[shop]).with_columns(shop=shop)


def write_input(path: Path, kind: str, rows: int) -> Path:
    """One file if ``path`` has an ending, and otherwise a folder of Parquet files."""
    folder = path.with_suffix("")
    folder.mkdir()
    for number, part in enumerate(parts_of(kind, rows)):
        part.write_parquet(folder / f"{number:04d}.parquet")
    if path.suffix:
        every_row = pl.scan_parquet(folder)
        if path.suffix == ".csv":
            every_row.sink_csv(path, float_precision=6)
        else:
            every_row.sink_parquet(path)
        for file in folder.iterdir():
            file.unlink()
        folder.rmdir()
    return path
