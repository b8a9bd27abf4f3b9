"""A table that is right by construction, and ways to spoil it and read the result."""

import numpy as np
import polars as pl

ROWS = 1_500
BAD = [101, 403, 777, 1_203]
CITIES = ["Springfield", "Riverside", "Georgetown", "Arlington", "Madison", "Clayton"]
OWN_KINDS = ("rule", "dependency", "format", "spelling", "missing", "placeholder", "duplicate")
C = pl.col


def invoices(seed=0, n=ROWS, first=0):
    rng = np.random.default_rng(seed)
    city, quantity = rng.integers(0, len(CITIES), n), rng.integers(1, 9, n)
    price = rng.uniform(20, 60, n).round(2)
    net = (quantity * price).round(2)
    tax, fee = (net * 0.07).round(2), rng.choice([0, 2.5, 5], n)
    ordered = np.datetime64("2024-01-01") + rng.integers(0, 300, n)
    return pl.DataFrame(
        {
            "invoice": [f"IN-{100_000 + first + i}" for i in range(n)],
            "city": np.array(CITIES)[city],
            "state": np.array(["IL", "CA", "TX", "VA", "WI", "MO"])[city],
            "channel": rng.choice(["telephone", "website", "counter"], n),
            "ordered": ordered,
            "shipped": ordered + rng.poisson(3, n),
            "quantity": quantity,
            "price": price,
            "net": net,
            "tax": tax,
            "fee": fee,
            "total": (net + tax + fee).round(2),
            "weight": rng.uniform(30, 50, n).round(1),
            "margin": rng.exponential(10, n).round(2),
        }
    )


def planted(frame, column, wrong, rows=BAD):
    """``wrong`` is an expression, or one value for all the rows."""
    wrong = wrong if isinstance(wrong, pl.Expr) else pl.lit(wrong, pl.String)
    cells = frame.with_columns(wrong.cast(pl.String).alias(column))[column].gather(rows)
    return frame.with_columns(frame[column].cast(pl.String).scatter(rows, cells))


def flagged(result, *kinds):
    """The positions of the rows with a flagged finding of one of these kinds."""
    found = result.findings.filter("flagged", pl.col("kind").is_in(kinds))
    return sorted({row - 1 for row in found["row"]})


def leading(result, row):
    return result.findings.filter(pl.col("row") == row + 1).row(0, named=True)
