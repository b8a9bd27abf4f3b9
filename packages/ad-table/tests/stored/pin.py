"""Store a release's model files, later inputs, and what the release made of them.

Run it once, with the release installed: ``python pin.py 0.1.0``. Never write a release's folder
again. ``jobs/`` needs only ad-table's dependencies; ``detectors/`` needs all of our packages.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import ad_core
import ad_table


def orders(count, seed, later=False):
    """Every kind of column, spelt as in a German export. A later file has faults of each kind."""
    rng = np.random.default_rng(seed)
    product, city = rng.integers(0, 4, (2, count))
    items = rng.lognormal(4, 0.9, count).round()
    amount = items * 3.0**product * rng.lognormal(0, 0.05, count)
    weight = rng.normal(50, 8, count)
    freight = 2 * weight + rng.normal(0, 1, count)
    days = 7 * rng.integers(0, 13, count) + rng.integers(0, 5, count)
    minutes = 1440 * days + rng.integers(9 * 60, 17 * 60, count)
    lag, country = rng.integers(5, 15, count), city // 2
    size = np.where(weight > 50, "large", "small")
    if later:
        amount[1], freight[2], items[3], lag[4] = amount[1] * 30, 40, 90_000, 200
        minutes[5], minutes[6], minutes[7] = 3 * 60, 5 * 1440 + 600, -4000 * 1440 + 600
        country[8], product[9], city[10] = 1 - country[8], 4, 4
        weight[11], freight[11], size[11] = 38, 76, "large"
    ordered = pl.Series(np.datetime64("2024-01-01", "ms") + minutes.astype("m8[m]"))
    paid = pl.Series(np.datetime64("2024-01-01") + (days + lag).astype("m8[D]"))
    freight[rng.random(count) < 0.05] = np.nan
    return pl.DataFrame(
        {
            "order_id": np.arange(count) + 1000,
            "product": [f"p{n}" for n in product],
            "items": items.astype(int),
            "amount": [f"€{n:.2f}".replace(".", ",") for n in amount],
            "weight": [f"{n:.1f} kg".replace(".", ",") for n in weight],
            "freight": pl.Series(freight.round(1), nan_to_null=True),
            "rebate": np.where(rng.random(count) < 0.7, 0, rng.integers(1, 9, count)),
            "size": size,
            "depot": [f"d{n % 2}" for n in product],
            "city": np.array(["Lyon", "Nice", "Bonn", "Kiel", "Gent"])[city],
            "country": np.array(["FR", "DE"])[country],
            "urgent": np.where(rng.random(count) < 0.3, "yes", "no"),
            "ordered": ordered.dt.to_string("%d/%m/%Y %H:%M"),
            "paid": paid,
            "pickup": [f"{n // 60}:{n % 60:02}:00" for n in rng.integers(480, 720, count)],
            "fraud": ((city == 0) & (weight > 57)).astype(int),
        }
    )


def points(count, seed, later=False):
    values = np.random.default_rng(seed).normal(size=(count, 3))
    values[:, 1] += 2 * values[:, 0]
    known = np.arange(count) % 15 == 3
    values[known] += 5
    values[0, 2] += 9 * later
    return pl.DataFrame(values.round(2), schema=list("abc")).with_columns(fraud=known.astype(int))


def answers(count, seed, later=False):
    """So many categories that an ordinary row has a rare value by chance."""
    words = np.random.default_rng(seed).choice(list("abc"), (count, 10), p=[0.8, 0.15, 0.05])
    words[0] = "c" if later else "a"
    return pl.DataFrame(words, schema=[f"q{n}" for n in range(10)])


def sensors(count, seed, later=False, hosts=("a",)):
    rng, parts = np.random.default_rng(seed), []
    steps = np.arange(count) + 240 * later
    for level, host in enumerate(hosts, start=1):
        load = level * (10 + 3 * np.sin(steps * np.pi / 6)) + rng.normal(0, 0.2, count)
        heat = rng.normal(40, 1, count)
        load[count // 2 : count // 2 + 2] += 15 * later
        heat[9] = np.nan
        at = pl.Series(np.datetime64("2024-01-13", "ms") + steps.astype("m8[h]"))
        columns = {"host": host, "at": at.dt.to_string("%d/%m/%Y %H:%M"), "step": steps}
        columns |= {"uneven": np.cumsum(rng.lognormal(0, 1, count)).round(2) + 1000 * later}
        parts.append(pl.DataFrame(columns | {"load": load.round(2), "heat": heat.round(1)}))
    return pl.concat(parts).fill_nan(None)


def hosts(count, seed, later=False):
    return sensors(count, seed, later, ("a", "b", "new") if later else ("a", "b"))


def cases():
    """Each model's place, its data, its number of training rows, and its options."""
    labels = {"ignore": "fraud"}
    words = ["fraud", "items", "amount", "weight", "freight", "rebate", "paid"]
    timed = {"time": "at", "ignore": ["step", "uneven"]}
    yield "jobs/plain", orders, 400, labels | {"use": ["product=category", "depot=category"]}
    yield "jobs/found-group", orders, 400, labels
    yield "jobs/by-two", orders, 400, labels | {"by": ["product", "country"]}
    yield "jobs/known", orders, 300, {"known": "fraud", "by": "product", "set": {"n_estimators": 9}}
    yield "jobs/share", orders, 300, labels | {"contamination": "5%"}
    yield "jobs/no-numbers", orders, 400, {"ignore": words}
    yield "jobs/many-categories", answers, 300, {}
    yield "jobs/clean", points, 120, labels | {"train_rows": 100}
    yield "jobs/sampled", points, 300, labels | {"batch_rows": 100, "sample_rows": 150}
    yield "jobs/many-rows", points, 10_500, labels | {"detector": "pca"}
    yield "jobs/series", sensors, 240, timed
    yield "jobs/series-share", sensors, 240, timed | {"contamination": 0.02, "train_rows": 200}
    yield "jobs/series-by", hosts, 240, timed | {"by": "host"}
    yield "jobs/series-steps", sensors, 240, {"time": "step", "ignore": ["at", "uneven"]}
    yield "jobs/series-uneven", sensors, 240, {"time": "uneven", "ignore": ["at", "step"]}
    yield (
        "jobs/series-untimed",
        sensors,
        240,
        {"detector": "forecast", "ignore": ["step", "uneven"]},
    )
    small = {"n_estimators": 9, "n_random_cuts": 9, "n_landmarks": 20, "epochs": 2, "window": 12}
    names = [getattr(each, "name", each) for each in ad_core.list_detectors()]
    for name in [*(name for name in names if not name.startswith("pyod.")), "pyod.PCA"]:
        detector = ad_core.create(name)
        settings = {key: small[key] for key in small if key in detector.get_params()}
        options = {"detector": name, "set": settings}
        if detector.kind == "series":
            yield f"detectors/{name}", sensors, 240, options | timed
        else:
            role = "known" if detector.kind == "labelled" else "ignore"
            yield f"detectors/{name}", points, 120, options | {role: "fraud"}


def outputs(model, later, **options):
    result = ad_table.score(model, later, allow="pyod.models.pca.PCA", **options)
    return {
        "input": later.name,
        "threshold": result.threshold,
        "scores": result.scores.tolist(),
        "flagged": np.flatnonzero(result.flags).tolist(),
        "reasons": result.verdicts.to_series(-1).to_list(),
        "events": [asdict(event) | {"channels": list(event.channels)} for event in result.events],
    }


def check(model, **options):
    """The tolerance is for float32 sums, whose order depends on the processor."""
    stored = json.loads(model.with_suffix(".json").read_text("utf-8"))
    found = outputs(model, model.parents[1] / stored["input"], **options)
    # Events may gain fields, and outages are events now.
    runs = [event for event in found["events"] if event["rows"]]
    found["events"] = [{key: event[key] for key in (stored["events"] or runs)[0]} for event in runs]
    if model.stem == "series-by":
        # The model has no fit for one host. That gets a new one by today's rules, which must flag
        # the same rows and score much the same.
        is_held = pl.read_csv(model.parents[1] / stored["input"], separator=";")["host"] != "new"
        assert_allclose(found["scores"], stored["scores"], atol=0.15 * stored["threshold"])
        for each in (found, stored):
            each["scores"] = pl.Series(each["scores"]).filter(is_held).to_list()
            each["events"].sort(key=lambda event: event["first"])
            for event in each["events"]:
                event["score"] *= event["group"] != "new"
    numbers = [
        [each.pop("threshold"), *each.pop("scores"), *(e.pop("score") for e in each["events"])]
        for each in (found, stored)
    ]
    assert_allclose(*numbers, rtol=1e-4, atol=1e-5)
    # A reason may be worded better, but that of a flagged row leads with a column that it named.
    for row, (new, old) in enumerate(zip(found.pop("reasons"), stored.pop("reasons"), strict=True)):
        assert (new is None) == (old is None)
        assert row not in stored["flagged"] or new.split()[0] in old.split(), f"{new} was {old}"
    for event in (*found["events"], *stored["events"]):
        event["reason"] = event["reason"].split()[0]
    for key in stored:
        assert found[key] == stored[key], f"{key}: {found[key]} were {stored[key]}"


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    for name, data, rows, options in cases():
        model, later = folder / f"{name}.ad", folder / f"{data.__name__}.csv"
        model.parent.mkdir(exist_ok=True)
        count = {orders: 40, points: 20, answers: 20}.get(data, 72)
        data(count, 1, later=True).write_csv(later, separator=";", decimal_comma=True)
        ad_table.detect(data(rows, 0), save=model, **options)
        model.with_suffix(".json").write_text(json.dumps(outputs(model, later)) + "\n")
