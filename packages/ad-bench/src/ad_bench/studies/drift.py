"""Does ``ad score`` report a changed file and pass an unchanged one, and how fast?"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata, util
from pathlib import Path
from typing import Any

import polars as pl

import ad_table
from ad_bench import Charts, Job, Result, Results, Setup, Study, markdown_table, race

#: Each table's price, and a category with the value that grows at the others' cost.
TABLES = {
    "diamonds": ("price", "cut", "Fair"),
    "hotel_rates": ("avg_price_per_room", "market_segment", "groups"),
}
SIZES, SAMPLES, PEER_SAMPLES = (200, 20_000), 20, 5
_ROW = pl.int_range(pl.len())


def changes(table: str) -> dict[str, tuple[pl.Expr, str | None]]:
    """Each with the column that should be named."""
    price, category, value = TABLES[table]
    grown = pl.when(_ROW % 4 > 0).then(category).otherwise(pl.lit(value))
    return {
        "prices up 30%": (pl.col(price) * 1.3, price),
        "one value takes a quarter": (grown, category),
        "60% of prices empty": (pl.when(_ROW % 5 < 2).then(price), price),
        "one price throughout": (pl.col(price).first(), price),
        "each row twice": (pl.all().gather(_ROW // 2), None),
    }


def split(path: Path, rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A third of the rows to train on, and a sample of the others."""
    frame = pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
    frame = frame.sample(fraction=1, shuffle=True, seed=seed)
    return frame[: frame.height // 3], frame[frame.height // 3 :].head(rows)


def drifted(model: ad_table.SavedModel, later: pl.DataFrame) -> list[str | None]:
    return model.score(later).problems.filter(kind="drift")["column"].to_list()


def fitted(training: pl.DataFrame) -> ad_table.SavedModel:
    with tempfile.TemporaryDirectory() as folder:
        ad_table.detect(training, save=Path(folder, "model.ad"))
        return ad_table.load(Path(folder, "model.ad"))


def evidently(training: pl.DataFrame, later: pl.DataFrame) -> Callable[[], Any]:
    os.environ["DO_NOT_TRACK"] = "1"  # or it reports its use over the network
    from evidently import Report
    from evidently.presets import DataDriftPreset

    reference, current = training.to_pandas(), later.to_pandas()
    return lambda: Report([DataDriftPreset()]).run(current, reference)


def count_reports(path: Path, table: str) -> Result:
    found: dict[str, dict[str, int]] = {}
    for seed in range(SAMPLES):
        training, rest = split(path, max(SIZES), seed)
        model = fitted(training)
        for later in (rest.head(rows) for rows in SIZES):
            counts = found.setdefault(f"{later.height:,}", {})
            counts["unchanged"] = counts.get("unchanged", 0) + bool(drifted(model, later))
            for name, (change, column) in changes(table).items():
                is_named = column in drifted(model, later.with_columns(change))
                counts[name] = counts.get(name, 0) + is_named
    return found


def count_peers_alarms(path: Path) -> Result:
    found: dict[str, int] = {}
    for rows in SIZES:
        for seed in range(PEER_SAMPLES):
            training, later = split(path, rows, seed)
            columns = evidently(training, later)().dict()["metrics"][0]["value"]["count"]
            found[f"{later.height:,}"] = found.get(f"{later.height:,}", 0) + (columns > 0)
    return found


def time_both(path: Path, rows: int) -> Result:
    training, later = split(path, rows, 0)
    model = fitted(training)
    contestants = {"ad": lambda: drifted(model, later), "evidently": evidently(training, later)}
    times = race(contestants, contestants, rounds=3, seconds_each=3)
    seconds = {name: result["seconds"] for name, result in times.items()}
    return {"rows": later.height, "version": metadata.version("evidently"), **seconds}


def jobs(setup: Setup) -> Iterator[Job]:
    for table in TABLES:
        if (path := setup.data.root / "csv" / f"{table}.csv.gz").exists():
            yield Job(f"reports/{table}", partial(count_reports, path, table))
            yield Job(f"peer/{table}", partial(count_peers_alarms, path))
            for rows in SIZES:
                yield Job(f"speed/{table}/{rows}", partial(time_both, path, rows))


def render(results: Results, charts: Charts) -> str:
    tables = [table for table in TABLES if f"reports/{table}" in results]
    names = [*changes("diamonds"), "unchanged"]
    reports = [
        [
            table,
            rows,
            *(str(counts[name]) for name in names),
            f"{results[f'peer/{table}'][rows]} of {PEER_SAMPLES}",
        ]
        for table in tables
        for rows, counts in results[f"reports/{table}"].items()
    ]
    timed = [(table, results[f"speed/{table}/{rows}"]) for table in tables for rows in SIZES]
    speeds = [
        [
            table,
            f"{r['rows']:,}",
            f"{r['ad']:.3f}",
            f"{r['evidently']:.2f}",
            f"{r['evidently'] / r['ad']:.1f}x",
        ]
        for table, r in timed
    ]
    return "\n\n".join(
        [
            "A model is fitted on a random third of a table, and scores a sample of the other "
            f"rows. Of {SAMPLES} such splits, the table counts those in which a change is reported "
            "with its column, and those in which the unchanged sample gets any drift. The last "
            f"column is for Evidently {timed[0][1]['version']}'s `DataDriftPreset`, where any "
            "column drifts.",
            markdown_table(["table", "rows", *names, "unchanged, Evidently"], reports),
            "Seconds on the same frames, in a warm process. Ours is all of `SavedModel.score` and "
            "`problems`, so it also scores every row and words the flagged ones; the training rows "
            "were counted when the model was saved. Evidently's is `Report.run`, with no page.",
            markdown_table(["table", "rows", "ad", "Evidently", "times as fast"], speeds),
        ]
    )


def obstacle() -> str | None:
    return None if util.find_spec("evidently") else "it needs Evidently: install ad-bench[drift]"


STUDY = Study("Drift", jobs, render, obstacle)
