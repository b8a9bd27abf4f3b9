"""``ad rank``, with its true order checked against ``ad detect``."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import ad_adrank
import ad_table
from ad_cli.main import main
from ad_table._engine import detector_ranking as ranking

EXAMPLE = Path(__file__).parents[1] / "docs" / "example" / "synthetic_payments.csv"
FEW = ["pca", "mahalanobis", "hbos"]


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(300, 4))
    values[:12] *= 3
    return pl.DataFrame(values).with_columns(bad=pl.int_range(300) < 12)


@pytest.fixture
def ad(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    return lambda *arguments: (main(["rank", *map(str, arguments)]), *capsys.readouterr())


def test_the_default_panel_with_the_true_order_beside_it(ad):
    status, out, err = ad(EXAMPLE, "--truth", "truth", "--ignore", "planted")
    assert status == 0
    rows = [line.split() for line in out.splitlines() if line[:4].strip().isdigit() and "%" in line]
    assert sorted(row[1] for row in rows) == sorted(ad_adrank.DEFAULT_PANEL)
    scores = [float(row[2]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    by_true_rank = [float(row[6]) for row in sorted(rows, key=lambda row: int(row[5]))]
    assert by_true_rank == sorted(by_true_rank, reverse=True)
    assert "Spearman" in out
    assert f"--detector {rows[0][1]}" in err


def test_the_truth_and_an_id_change_nothing_in_the_order(frame):
    plain = ad_table.rank(frame.drop("bad"), detector=FEW)
    graded = ad_table.rank(frame.with_row_index("id"), detector=FEW, truth="bad")
    assert plain.truth is None
    assert graded.ranking.scores == plain.ranking.scores


def test_the_true_order_is_what_detect_would_be_graded(frame):
    comparison = ad_table.rank(frame, detector=FEW, truth="bad")
    grades = [ad_table.detect(frame, detector=name, truth="bad").grade for name in FEW]
    assert [comparison.truth.auroc[name] for name in FEW] == [grade.auroc for grade in grades]
    scores = [comparison.ranking.scores[name] for name in FEW]
    assert comparison.truth.spearman == pytest.approx(
        spearmanr(scores, [g.auroc for g in grades])[0]
    )


def test_a_large_table_is_sampled_but_every_label_is_graded(frame, monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_TRUTH_ROWS", 100)
    frame = frame.with_columns(bad=pl.when(pl.int_range(300) < 200).then("bad"))
    comparison = ad_table.rank(frame, detector="mahalanobis", truth="bad")
    assert (comparison.truth.rows, comparison.truth.spearman) == (200, None)
    assert comparison.truth.auroc["mahalanobis"] > 0.85
    assert "100 random rows" in comparison.notes[-1]


def test_a_failing_detector_is_reported_and_ranked_last(ad, frame, tmp_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("out of order")

    monkeypatch.setattr("ad_classic.HBOS._fit", fail)
    frame.write_csv(tmp_path / "in.csv")
    status, out, err = ad(
        tmp_path / "in.csv", "--truth", "bad", "--detector", "hbos", "--detector", "pca"
    )
    assert status == 0
    assert "2 hbos failed" in " ".join(out.split())
    assert "hbos failed: RuntimeError: out of order" in err


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (20, "", "at least 40 rows"),
        (300, "--method best", "method"),
        (300, "--training dirty", "training"),
        (300, "--training clean --truth bad", "drop one"),
        (300, "--seed -1", "--seed"),
        (300, "--detector nonesuch", "nonesuch"),
        (300, "--detector auto-labelled", "unsupervised"),
        (300, "--truth nonesuch", "nonesuch"),
    ],
)
def test_a_mistake_gives_one_line(ad, frame, tmp_path, rows, options, message):
    frame.head(rows).write_csv(tmp_path / "in.csv")
    status, out, err = ad(tmp_path / "in.csv", *options.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
