import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def orders():
    rng, rows = np.random.default_rng(0), 1200
    items = rng.integers(20, 200, rows)
    amount = (items * 25 + rng.normal(0, 20, rows)).round(2)
    amount[7] *= 20
    shop = rng.choice(["Café", "Bar, Grill", "Kiosk"], rows)
    return pl.DataFrame({"id": range(rows), "shop": shop, "items": items, "amount": amount})
