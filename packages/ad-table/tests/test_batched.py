"""An input that is read in batches gets what it would get in memory."""

import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, roc_auc_score

import ad_table
from ad_core.thresholds import share_threshold
from ad_table import InputError, detect, score
from ad_table._engine import score_store
from ad_table._engine.grading import grade
from ad_table._features import counts, group_measures
from ad_table._io import cutting
from ad_table._io.scratch import Scratch

CASES = [
    {},
    {"by": "shop", "truth": "fraud"},
    {"known": "fraud"},
    {"known": "fraud", "detector": "mahalanobis", "contamination": 0.02},
    {"train_rows": 1000, "ignore": "fraud", "detector": "iforest", "contamination": 0.01},
]


@pytest.mark.parametrize("options", CASES)
def test_without_sampling_batches_change_nothing(payments, assert_same, options):
    whole, batched = detect(payments, **options), detect(payments, batch_rows=700, **options)
    assert_same(batched, whole)
    assert batched.columns == whole.columns
    assert sorted(batched.notes) == sorted(whole.notes)
    assert batched.sampled is None
    assert_frame_equal(batched.frame, whole.frame)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("batch_rows", [211, 5000])
def test_one_model_gives_the_same_scores(payments, assert_same, tmp_path, ending, batch_rows):
    detect(payments[:2000], by="shop", truth="fraud", save=tmp_path / "m")
    # More rows than are looked at to settle the period, with a new group and later dates.
    later = pl.concat([payments, payments.with_columns(pl.col("day").dt.offset_by("3y"))])
    later = later.with_columns(later["shop"].scatter([5, 5000], "new"))
    later = later.with_columns(later["day"].scatter(17, datetime.date(2050, 1, 1)))
    path = tmp_path / f"later.{ending}"
    getattr(later, f"write_{ending}")(path)
    model = ad_table.load(tmp_path / "m")
    whole = model.score(path, truth="fraud")
    batched = model.score(path, truth="fraud", batch_rows=batch_rows)
    assert_same(batched, whole)
    assert sorted(batched.notes) == sorted(whole.notes)
    assert "2050-01-01 is late" in batched.verdicts["reason"][17]


def test_a_batch_is_read_as_the_whole_file_is_spelt(assert_same, tmp_path):
    rng = np.random.default_rng(0)
    amounts = [f"{a:.2f}".replace(".", ",") for a in rng.normal(900, 200, 300)]
    days = [
        f"{d:02d}/{m:02d}/2024" for d, m in zip(rng.integers(1, 29, 300), [3] * 300, strict=True)
    ]
    stamps = 1.7e9 + rng.integers(0, 9_000_000, 300)
    # Alone, these would be one and a quarter, a day in May or March, and milliseconds.
    amounts[-20:], days[-20:], stamps[-20:] = ["1.250"] * 20, ["05/03/2024"] * 20, 1.7e12
    frame = pl.DataFrame({"amount": amounts, "due": days, "timestamp": stamps})
    whole = detect(frame, save=tmp_path / "m")
    assert_same(detect(frame, batch_rows=20), whole)
    assert score(tmp_path / "m", frame, batch_rows=20).numbers(np.array([299]))["amount"] == 1250


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_row_of_totals_is_found_beyond_the_sample(label):
    values = np.random.default_rng(0).normal(50, 5, (8000, 2)).round(2)
    frame = pl.DataFrame(np.vstack([values, values.sum(axis=0)]), ["a", "b"])
    frame = frame.with_columns(remark=pl.Series([None] * 8000 + [label], dtype=pl.String))
    result = detect(frame, batch_rows=3000, sample_rows=300, ignore="remark")
    assert result.verdicts.row(-1)[1:] == (8001, False, "not judged: the total of the rows above")
    assert result.counts.judged == 8000


@pytest.fixture
def sorted_rows():
    """Sorted by its first column, with a broken relation planted at each end."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=30_000))
    y = x + rng.normal(0, 0.1, len(x))
    y[[200, -200]] += 3, -3
    return pl.DataFrame({"n": np.arange(len(x)), "x": x, "y": y, "z": rng.normal(size=len(x))})


def test_the_sample_comes_from_the_whole_input(sorted_rows, in_parts, tmp_path):
    result = detect(in_parts(sorted_rows, 10), sample_rows=2000, save=tmp_path / "m")
    assert result.sampled == 2000
    assert {suspect.row - 1 for suspect in result.suspects[:2]} == {200, 29_800}
    assert result.flags.reshape(10, -1).mean(axis=1).max() < 0.1
    assert result.columns[0].why == "a row counter"
    assert_allclose(score(tmp_path / "m", sorted_rows).scores, result.scores, rtol=1e-9)
    # It is seeded, and does not depend on how the rows are divided.
    assert_allclose(detect(sorted_rows, sample_rows=2000, batch_rows=7001).scores, result.scores)


def test_a_share_is_of_all_the_rows(sorted_rows, tmp_path):
    result = detect(sorted_rows, sample_rows=500, contamination=0.001, save=tmp_path / "m")
    assert result.counts.flagged == 30
    assert score(tmp_path / "m", sorted_rows).counts.flagged == 30


def test_what_the_sample_lacks_is_still_judged(sorted_rows):
    frame = sorted_rows.with_columns(
        sorted_rows["z"].scatter(12_345, None), alarm=(pl.col("n") == 23_456).cast(int)
    )
    result = detect(frame, sample_rows=200, batch_rows=10_000)
    assert result.flags[23_456]
    assert result.judged[12_345]
    assert result.columns[3].gaps == 1


def test_every_known_anomaly_is_learned_from(sorted_rows):
    frame = sorted_rows.with_columns(fraud=pl.col("n") % 2500 == 7)
    frame = frame.with_columns(z=pl.col("z") + 6 * (pl.col("n") % 1250 == 7))
    result = detect(frame, known="fraud", sample_rows=300, batch_rows=4000)
    assert result.counts.known == 12
    assert 310 <= result.sampled <= 312
    assert result.flags[1257::2500].sum() >= 11
    assert not any(result.known[suspect.row - 1] for suspect in result.suspects)


def test_training_rows_are_sampled_from_the_first_only(sorted_rows):
    frame = sorted_rows.select("z", level=pl.col("z").reverse() + 20 * (pl.col("n") >= 20_000))
    result = detect(frame, train_rows=20_000, sample_rows=1000, batch_rows=6000)
    assert result.flags[20_000:].all()
    assert result.flags[:20_000].mean() < 0.05


@pytest.mark.parametrize("most_rows", [100_000, 400])
def test_groups_are_measured_on_all_their_rows(monkeypatch, most_rows):
    monkeypatch.setattr(group_measures, "_MOST_GROUP_ROWS", most_rows)
    rng = np.random.default_rng(0)
    shop = rng.permutation(np.r_[np.repeat(np.arange(1, 1001), 12), np.zeros(8000, int)])
    price = rng.uniform(100, 900, 1001)[shop] + rng.normal(0, 2, len(shop))
    planted = np.flatnonzero(shop == 777)[0]
    price[planted] += 80  # an ordinary price in many another shop
    frame = pl.DataFrame({"shop": shop, "price": price})
    result = detect(frame, by="shop", sample_rows=500, batch_rows=3000, detector="mahalanobis")
    assert result.columns[0].why == "1,001 groups"
    assert not result.notes
    own = np.sort(price[shop == 777])
    assert result.suspects[0].row == planted + 1
    assert f"(typically {own[1]:.0f} to {own[-2]:.0f})" in result.suspects[0].reason
    assert abs(np.median(result.matrix(np.flatnonzero(shop == 0)))) < 0.2


@pytest.mark.parametrize("seed", range(12))
def test_the_score_store_ranks_and_cuts_as_a_sort_does(monkeypatch, seed):
    monkeypatch.setattr(score_store, "_BAND_ROWS", 40)
    monkeypatch.setattr(score_store, "_PROBE_STEP", 4)
    rng = np.random.default_rng(seed)
    scores = [rng.normal(size=500), rng.poisson(1, 500), np.zeros(500), np.arange(500)][seed % 4]
    scores = np.where(rng.random(500) < 0.05, -np.inf, scores)
    known, book = (
        rng.random(500) < 0.1,
        score_store.ScoreStore(Scratch() if seed % 3 else None, 500),
    )
    for rows in np.split(np.arange(500), np.sort(rng.choice(np.arange(1, 500), 6, replace=False))):
        book.add(*score_store.sorted_scores(scores[rows]), known[rows], None)
    book.rank()
    ranks = np.concatenate([standing.ranks for standing in book.standings(0)])
    assert_array_equal(np.argsort(ranks), np.argsort(-scores, kind="stable"))
    for share in (0.001, 0.1, 0.5):
        expected = share_threshold(scores[np.isfinite(scores) & ~known], share)
        assert book.share_threshold(share) == expected


@pytest.mark.parametrize("seed", range(6))
def test_a_grade_by_batches_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(400) < 0.1
    scores = (rng.normal(size=400) + truth).round(seed % 3)
    parts = [(truth[rows], scores[rows], scores[rows] > 1) for rows in np.split(np.arange(400), 8)]
    marks = grade(lambda: parts)
    assert marks.auroc == pytest.approx(roc_auc_score(truth, scores))
    assert marks.average_precision == pytest.approx(average_precision_score(truth, scores))


def test_a_large_file_goes_by_batches_unasked(sorted_rows, tmp_path, monkeypatch):
    sorted_rows.write_parquet(tmp_path / "in.parquet")
    sorted_rows.write_csv(tmp_path / "in.csv")
    for name in ("in.parquet", "in.csv"):
        assert len(list(detect(tmp_path / name, detector="pca").batches())) == 1
    monkeypatch.setattr(cutting, "_MOST_CELLS", 12_000)
    monkeypatch.setattr(cutting, "_MOST_BYTES", 1_000_000)
    for name in ("in.parquet", "in.csv"):
        assert 9 <= len(list(detect(tmp_path / name, detector="pca").batches())) <= 11


def test_a_truth_that_grades_nothing_is_refused_before_the_fit(sorted_rows):
    frame = sorted_rows.with_columns(y=pl.lit("good"), bad=pl.col("n") == 29_000)
    with pytest.raises(InputError, match='no row has "bad" in column "y"; it holds "good"'):
        detect(frame, truth="y=bad", sample_rows=100)
    with pytest.raises(InputError, match="marks no anomaly outside the --known rows"):
        detect(frame, truth="bad", known="bad", sample_rows=100)
    assert detect(frame, truth="bad", sample_rows=100).grade.anomalies == 1


def test_rank_uses_a_sample_of_a_large_input(sorted_rows, in_parts, monkeypatch):
    monkeypatch.setattr(cutting, "_MOST_ROWS", 3000)
    monkeypatch.setattr("ad_table._schema.sampling._MOST_ROWS", 1000)
    comparison = ad_table.rank(in_parts(sorted_rows), detector=["pca", "hbos"])
    assert comparison.rows == 30_000
    assert comparison.notes == ["used a random sample of 1,000 rows"]


@pytest.mark.parametrize("option", [{"batch_rows": 0}, {"sample_rows": 3}, {"batch_rows": 2.5}])
def test_bad_sizes_are_refused(payments, option):
    with pytest.raises(InputError, match="-rows takes a whole number"):
        detect(payments, **option)


@pytest.mark.parametrize("most_values", [500_000, 1000])
@pytest.mark.usefixtures("no_cell_checks")
def test_categories_are_counted_in_all_the_rows(sorted_rows, monkeypatch, tmp_path, most_values):
    monkeypatch.setattr(counts, "_MOST_VALUES", most_values)
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(30_000) < 0.7, 0, rng.integers(1, 600, 30_000))
    frame = sorted_rows.select(
        "z", shop=pl.Series([f"s{n}" for n in codes]).scatter(12_345, "typo")
    )
    frame = frame.with_columns(many=pl.Series([f"m{n}" for n in rng.zipf(1.3, 30_000)]))
    result = detect(frame, sample_rows=600, batch_rows=5000, save=tmp_path / "m")
    assert_allclose(score(tmp_path / "m", frame).scores, result.scores, rtol=1e-9)
    typo = next(suspect for suspect in result.top(5) if suspect.row == 12_346)
    assert "shop typo is rare (1 of 30,000 rows)" in typo.reason
    assert result.columns[1].why == "601 values"
    assert (result.columns[2].why == f"{frame['many'].n_unique():,} values") == (most_values > 1000)


def test_dates_of_a_spelling_that_the_sample_lacks_are_read_one_by_one(sorted_rows):
    days = pl.Series(["2024-04-20", "2024-04-22"] * 15_000)
    frame = sorted_rows.select("z", day=days.scatter([101, 20_002], ["25/04/2024", "04/26/2024"]))
    seconds = detect(frame, sample_rows=200, batch_rows=9000).numbers(np.array([0, 101, 20_002]))
    assert ((seconds["day"] - seconds["day"][0]) / 86_400).tolist() == [0, 5, 6]
    frame = frame.with_columns(frame["day"].scatter(103, "03/04/2024"))
    with pytest.raises(InputError, match=r'"03/04/2024".*--date-order'):
        detect(frame, sample_rows=200, batch_rows=9000)
