"""An ordinary table, and a later file of its kind, get next to no flags."""

import numpy as np
import polars as pl
import pytest

from ad_table import detect, score

N = 2000
WORDS = "apple brick cloud delta ember frost grape haven igloo jelly koala lemon mango noble ocean"


def orders(rng, n):
    units, price = 1 + rng.poisson(3, n), rng.lognormal(2, 0.9, n).round(2)
    rebate = rng.choice([0, 0.05, 0.25], n, p=[0.75, 0.19, 0.06])
    total = (units * price * (1 - rebate)).round(2)
    return {"units": units, "price": price, "rebate": rebate, "total": total}


def rounded_fee(rng, n):
    amount = rng.lognormal(3, 1.3, n).round(2)
    return {"amount": amount, "fee": (0.07 * amount).round(2)}


def many_flags(rng, n):
    flags = {f"flag {share}": 1.0 * (rng.random(n) < share) for share in (0.5, 0.3, 0.2, 0.1, 0.08)}
    return {"amount": rng.gamma(2, size=n), **flags}


def ever_rarer_values(rng, n):
    shares = 0.55 ** np.arange(15)
    return {
        "amount": rng.normal(size=n),
        "kind": rng.choice(WORDS.split(), n, p=shares / sum(shares)),
    }


def quiet_nights(rng, n):
    seconds = 86400 * rng.integers(0, 300, n) + rng.normal(13, 3, n) * 3600
    return {"amount": rng.normal(size=n), "at": (1000 * (1.7e9 - 8e4 + seconds)).astype("M8[ms]")}


def long_tailed_sizes(rng, n):
    product = rng.integers(0, 15, n)
    units = np.exp(2 + product / 4 + 0.3 * rng.standard_t(2.5, n))
    value = units * (1 + 7 * product % 11) * rng.lognormal(0, 0.05, n)
    return {"product": np.array(WORDS.split())[product], "units": units, "value": value}


@pytest.mark.parametrize(
    "make", [orders, rounded_fee, many_flags, ever_rarer_values, quiet_nights, long_tailed_sizes]
)
def test_a_table_s_own_tails_are_ordinary(make, tmp_path):
    shares = []
    for seed in range(3):
        frame, model = pl.DataFrame(make(np.random.default_rng(seed), 2 * N)), tmp_path / "model.ad"
        shares += [detect(frame[:N], save=model).flags.mean(), score(model, frame[N:]).flags.mean()]
    assert np.mean(shares) <= 0.003


def test_a_size_beyond_its_groups_own_tail_is_still_flagged():
    cells = long_tailed_sizes(np.random.default_rng(0), N)
    cells["units"][5] *= 1e6
    cells["value"][5] *= 1e6
    assert detect(pl.DataFrame(cells)).flags[5]
