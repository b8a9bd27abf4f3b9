import csv

import numpy as np
import pytest

import ad_table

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


@pytest.fixture
def clean(rows, save):
    return ad_table.detect(save(rows, "clean.csv"))
