"""The report's charts and text. tests-integration opens the page in a browser."""

import csv
import html
import json
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import ad_table
from ad_cli.report import page, render, score_charts, timelines
from ad_cli.report.plots import Axis
from ad_table._engine.grading import grade


def detect(frame, **options):
    return ad_table.detect(frame, detector="mahalanobis", **options)


def listed_rows(text):
    """The markup of each row, by its number."""
    return {int(row): rest for row, rest in re.findall(r'<tr id="row-(\d+)"(.*)', text)}


def corners(path):
    return np.array(re.findall(r"[ML](\S+) (-?\d+)", path), dtype=float)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    amount = rng.normal(100, 10, 200).round(2)
    amount[[7, 30]] = 9000, 7000
    return pl.DataFrame({"amount": amount, "days": rng.normal(30, 3, 200).round(1)})


@pytest.mark.parametrize("seed", range(40))
def test_the_histogram_holds_every_row_on_its_side_of_the_threshold(seed):
    rng = np.random.default_rng(seed)
    scores = [rng.normal(size=300), rng.pareto(0.2, 300), np.zeros(300), rng.poisson(0.1, 300)]
    scores = scores[seed % 4] * 10.0 ** rng.integers(-9, 9) + rng.choice([0, -5, 1000])
    threshold = rng.choice([*rng.choice(scores, 3), scores.max() + 1, np.inf])
    batches = [
        SimpleNamespace(start=0, scores=part, judged=np.ones(len(part), bool))
        for part in np.split(scores, [7, 200])
    ]
    plot = score_charts.distribution(SimpleNamespace(threshold=threshold, batches=lambda: batches))
    counts = {"bar": 0, "bar flagged": 0}
    for mark in plot.marks:
        assert ((corners(mark.path) >= 0) & (corners(mark.path) <= 1000)).all()
        if mark.style in counts:
            counts[mark.style] += int(mark.tip.split()[0])
    assert counts == {"bar": (scores <= threshold).sum(), "bar flagged": (scores > threshold).sum()}
    assert all(0 <= label.at <= 1 for label in plot.x_labels)


def test_the_gains_curve_counts_anomalies_from_the_top():
    truth = np.array([1, 0, 1, 0, 0, 1, 0, 0, 0, 1], dtype=bool)
    scores = np.arange(10.0)[::-1]
    _, curve, cut = score_charts.gains(grade(lambda: [(truth, scores, scores >= 7)])).marks
    assert (1000 - corners(curve.path)[:, 1]).tolist() == [250, 250, *[500] * 3, *[750] * 4, 1000]
    assert cut.tip == "3 flagged rows: 50% of the anomalies"


def test_one_spike_survives_in_a_million_steps():
    values = np.zeros(1_000_000)
    values[654_321], values[:100_000] = 1, np.nan
    series = SimpleNamespace(places=np.arange(len(values)))
    points = corners(timelines._trace(values, Axis(0, 1), series, range(len(values))).path)
    assert len(points) <= 2000
    assert points[points[:, 1] == 0, 0].tolist() == [654.5]
    assert points[:, 0].min() > 100


def test_the_page_gives_the_result(frame):
    result = detect(
        frame.with_columns(bad=pl.col("amount") > 1000), truth="bad", contamination=0.01
    )
    text = html.unescape(render(result))
    assert "2 of 200 rows are flagged as unusual, mostly because of amount." in text
    assert re.findall(r'<tr id="row-(\d+)"', text)[:10] == [str(s.row) for s in result.suspects]
    assert result.suspects[0].reason in text
    assert "2 of 2" in text


def test_a_page_with_nothing_flagged():
    result = detect(pl.DataFrame({"share": np.random.default_rng(0).random(198)}))
    assert not result.flags.any()
    assert "None of the 198 rows is flagged." in render(result)


def test_an_ignored_column_stays_out_of_the_page(frame, tmp_path):
    frame = frame.with_columns(patient=pl.format("Jane Roe {}", pl.int_range(200)))
    assert "Jane Roe" in render(detect(frame))
    assert "Jane Roe" not in render(detect(frame, ignore="patient", save=tmp_path / "model.ad"))
    assert "Jane Roe" not in render(ad_table.score(tmp_path / "model.ad", frame))


def test_rows_are_given_up_until_the_page_fits(frame, monkeypatch):
    result = detect(frame, contamination=0.5)
    limit = len(render(result).encode()) - 1
    monkeypatch.setattr(page, "_MOST_BYTES", limit)
    text = render(result)
    assert len(text.encode()) <= limit
    assert 0 < len(listed_rows(text)) < 110


def test_a_problem_has_rows_even_if_none_is_among_the_top():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(100, 1, 20_000) for name in ("amount", "days")}
    columns["amount"][:600] = rng.uniform(1e4, 1e5, 600)
    columns["days"][[1000, 2000]] = 112
    result = ad_table.detect(pl.DataFrame(columns), detector="hbos", contamination=0.04)
    text = render(result)
    rows = listed_rows(text)
    assert len(rows) > 500
    findings = result.findings.filter("flagged")
    for at, (kind, column, count) in enumerate(result.problems["kind", "column", "rows"].rows()):
        own = findings.filter(pl.col("kind") == kind, pl.col("column").eq_missing(column))["row"]
        shown = {row for row, markup in rows.items() if f'"problem-{at}"' in markup}
        assert shown <= set(own)
        assert len(shown) >= min(count, 100)


def test_the_columns_of_the_top_reason_are_shown():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(3000, 40))
    numbers[np.arange(90), np.arange(90) % 30] = 30
    numbers[2000, 39] = 900
    result = detect(pl.DataFrame(numbers))
    assert result.suspects[0].reason.startswith("column_39 ")
    shown = re.findall(r'class="given[^"]*"><button type="button">(\w+)', render(result))
    assert (len(shown), shown[0]) == (20, "column_39")


def test_a_verdict_names_its_column_exactly(frame):
    name = '-a,"b"\r\n' + "c" * 500
    text = render(detect(frame.rename({"amount": name})))
    line = re.search(r'<tr id="problem-0"[^>]* data-verdict="([^"]*)"', text)[1]
    cells = next(csv.reader([json.loads(html.unescape(line)) + "no"]))
    assert cells == ["", "", "extreme", f"'{name}", "", "no"]


def test_drift_is_a_problem_without_rows(frame, tmp_path):
    detect(frame, save=tmp_path / "model.ad")
    later = frame.with_columns(days=pl.when(pl.int_range(200) % 5 > 2).then("days"))
    text = render(ad_table.score(tmp_path / "model.ad", later))
    (line,) = [line for line in text.splitlines() if '<tr id="problem-' in line and "drift" in line]
    assert "60% empty" in line
    assert "href" not in line
    assert "Row " not in line
    assert "differs from training in 1 way." in text
