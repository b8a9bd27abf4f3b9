import csv
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import ad_table
from ad_table._checks import registry
from ad_table._io.listing import Listing
from ad_table._io.opening import Batching, opened_input

HEADER = ["ref", "shop", "items", "amount", "days"]


@pytest.fixture
def rows():
    """Sixty orders as text. Row 8 has a huge amount; row 21's amount does not fit its items."""
    rng = np.random.default_rng(0)
    items = rng.integers(20, 200, 60)
    amount = items * 25 + rng.normal(0, 20, 60)
    items[20], amount[20], amount[7] = 60, 4000.5, 48200.25
    days = rng.integers(20, 40, 60)
    body = [
        [f"{i:03d}", ("Café", "Bar, Grill", "None")[i % 3], str(n), f"{a:.2f}", str(d)]
        for i, (n, a, d) in enumerate(zip(items, amount, days, strict=True))
    ]
    return [list(HEADER), *body]


@pytest.fixture
def save(tmp_path):
    def save(rows, name="in.csv", *, above="", encoding="utf-8", **dialect):
        path = tmp_path / name
        with path.open("w", newline="", encoding=encoding) as file:
            file.write(above)
            csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
        return path

    return save


@pytest.fixture
def load():
    def load(path, **dialect):
        with path.open(newline="", encoding="utf-8-sig") as file:
            return list(csv.reader(file, **dialect))

    return load


@pytest.fixture(scope="session")
def read_table():
    def read_table(source, options):
        with opened_input(source, Listing.of(source), options, Batching()) as dataset:
            return dataset.whole

    return read_table


@pytest.fixture
def no_cell_checks(monkeypatch):
    """For a test of the detector's own scores and words, which a faulty cell would overrule."""
    kept = [c for c in registry.CHECKS if c.__name__ in ("GroupSize", "RareValues")]
    monkeypatch.setattr(registry, "CHECKS", kept)


@pytest.fixture
def clean(rows, save):
    return ad_table.detect(save(rows, "clean.csv"))


@pytest.fixture
def payments():
    """3,000 rows with ids, groups, a category, dates, gaps, a stray cell and an empty row."""
    rng, n = np.random.default_rng(1), 3000
    shop = rng.integers(0, 30, n)
    items = rng.lognormal(3, 0.5, n).round()
    amount = (items * (5 + 3 * shop) * rng.lognormal(0, 0.05, n)).round(2)
    fraud = np.isin(np.arange(n), [3, 700, 701, 1500, 2222, 2990, 2998])
    amount[fraud] *= 30
    frame = pl.DataFrame(
        {
            "id": [f"p{i:05d}" for i in range(n)],
            "shop": [f"s{i}" for i in shop],
            "items": pl.Series(items).scatter(rng.choice(n, 60), None),
            "amount": pl.Series(amount).cast(pl.String).scatter([40, 2500], "pending"),
            "card": rng.choice(["visa", "master", "odd"], n, p=[0.6, 0.398, 0.002]),
            "day": np.datetime64("2024-01-01") + np.sort(rng.integers(0, 200, n)),
            "fraud": fraud.astype(int),
        }
    )
    blank = pl.when(pl.col("id") != "p01234").then(pl.exclude("id", "fraud"))
    return frame.with_columns(blank)


@pytest.fixture
def sensors():
    """Three machines, of 2,400, 700 and 3 hours, shuffled, with gaps and two faults."""
    rng, frames = np.random.default_rng(2), []
    for name, n in {"long": 2400, "short": 700, "tiny": 3}.items():
        hours = np.delete(np.arange(n), slice(300, 310))
        values = np.sin(hours * np.pi / 12)[:, None] + rng.normal(0, 0.1, (len(hours), 2))
        values[rng.choice(len(hours), n // 100), 1] = np.nan
        values[595:600, 0] += 3
        times = np.datetime64("2024-01-01", "us") + hours * np.timedelta64(1, "h")
        frames.append(
            pl.DataFrame({"machine": name, "at": times, "a": values[:, 0], "b": values[:, 1]})
        )
    frame = pl.concat(frames).sample(fraction=1, shuffle=True, seed=0)
    return frame.with_columns(frame["at"].scatter(5, None))


@pytest.fixture
def assert_same():
    """Scores to rounding; everything else exactly."""

    def assert_same(ours, theirs):
        assert_allclose(ours.scores, theirs.scores, rtol=1e-9, atol=1e-12)
        assert_frame_equal(
            ours.verdicts.drop("anomaly_score"), theirs.verdicts.drop("anomaly_score")
        )
        assert ours.threshold == pytest.approx(theirs.threshold, rel=1e-9)
        assert ours.counts == theirs.counts
        assert ours.grade == theirs.grade
        assert [(s.row, s.id, s.reason) for s in ours.suspects] == [
            (s.row, s.id, s.reason) for s in theirs.suspects
        ]
        assert [replace(e, score=0) for e in ours.events] == [
            replace(e, score=0) for e in theirs.events
        ]

    return assert_same


@pytest.fixture
def in_parts(tmp_path):
    def in_parts(frame, count=4, ending="parquet", name="parts"):
        (tmp_path / name).mkdir()
        for number, part in enumerate(frame.iter_slices(-(-frame.height // count))):
            getattr(part, f"write_{ending}")(tmp_path / name / f"part-{number}.{ending}")
        return tmp_path / name

    return in_parts
