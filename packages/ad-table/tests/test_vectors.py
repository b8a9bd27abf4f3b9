"""A column of number lists is one vector, judged by the cosine distance to its neighbours."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

import ad_table
from ad_table import InputError, detect

N, ODD = 600, 6


def embeddings(n=N, seed=0, size=48):
    """Eight topics, at lengths that mean nothing. The first rows are of none."""
    random = np.random.default_rng(seed)
    topics = np.random.default_rng(99).normal(size=(8, size))
    X = topics[random.integers(8, size=n)] + random.normal(0, 0.6, (n, size))
    X[:ODD] = random.normal(size=(ODD, size))
    return (X * random.lognormal(0, 1, (n, 1))).astype(np.float32)


X = embeddings()
FRAME = pl.DataFrame({"v": X})
LISTS = FRAME.cast(pl.List(pl.Float64))


def written(path, write):
    write(path)
    return path


SOURCES = {
    "lists": lambda tmp: LISTS,
    "Parquet": lambda tmp: written(tmp / "a.parquet", FRAME.write_parquet),
    "Arrow": lambda tmp: written(tmp / "a.arrow", LISTS.write_ipc),
    "JSON Lines": lambda tmp: written(tmp / "a.jsonl", LISTS.write_ndjson),
    "CSV": lambda tmp: written(tmp / "a.csv", pd.DataFrame({"v": X.tolist()}).to_csv),
    "numpy's text": lambda tmp: pl.DataFrame(
        {"v": [np.array2string(x, precision=12) for x in X.astype(float)]}
    ),
    "pandas, arrays": lambda tmp: pd.DataFrame({"v": list(X)}),
    "pandas, lists": lambda tmp: pd.DataFrame({"v": [list(x) for x in X]}),
    "pandas, Arrow": lambda tmp: LISTS.to_pandas(use_pyarrow_extension_array=True),
}


@pytest.fixture(scope="module")
def result():
    return detect(FRAME)


def test_only_the_rows_of_no_topic_are_flagged(result):
    assert np.flatnonzero(result.flags).tolist() == list(range(ODD))
    assert [(use.role, use.why) for use in result.columns] == [("vector", "48 numbers")]
    assert result.problems.select("kind", "column", "rows").rows() == [("vector", "v", ODD)]


def test_a_reason_gives_the_similarities_that_scikit_learn_finds(result):
    near = 1 - NearestNeighbors(n_neighbors=50, metric="cosine").fit(X).kneighbors()[0]
    for suspect in result.top(20):
        own, count, low, high = map(float, re.findall(r"[\d.]+", suspect.reason))
        means = near[:, : int(count)].mean(axis=1)
        expected = means[suspect.row - 1], *np.percentile(means, [5, 95])
        assert_allclose([own, low, high], expected, atol=0.006)


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_scores(source, result, tmp_path):
    assert_allclose(detect(SOURCES[source](tmp_path)).scores, result.scores, atol=1e-4)


def test_neither_the_order_of_the_rows_nor_batches_change_a_score(tmp_path):
    frame = pl.DataFrame({"v": embeddings(5_000, size=8)})  # more rows than are kept
    order, scores = np.random.default_rng(0).permutation(5_000), detect(frame).scores
    assert_allclose(detect(frame[order]).scores, scores[order], atol=1e-9)
    path = written(tmp_path / "a.parquet", frame.write_parquet)
    assert_allclose(detect(path, batch_rows=1_300).scores, scores, atol=1e-9)


def test_a_saved_model_judges_later_rows_alike(result, tmp_path):
    result.save(model := tmp_path / "model.ad")
    assert_allclose(ad_table.score(model, FRAME).scores, result.scores, atol=1e-9)
    later = ad_table.score(model, pd.DataFrame({"V": embeddings(seed=1).tolist()}))
    assert np.flatnonzero(later.flags).tolist() == list(range(ODD))
    with pytest.raises(InputError, match=r'"v" cannot be used \(no lists of 48 numbers'):
        ad_table.score(model, pl.DataFrame({"v": embeddings(size=40)}))
    with pytest.raises(InputError, match="lacks a column"):
        ad_table.score(model, FRAME.rename({"v": "w"}))


def test_the_estimator_takes_them_in_frames_and_in_single_records(result):
    detector = ad_table.TableDetector().fit(pd.DataFrame({"v": list(X)}))
    assert_allclose(detector.anomaly_score(FRAME), result.scores, atol=1e-9)
    for cell in X[0], X[0].tolist():
        assert_allclose(detector.anomaly_score([{"v": cell}]), result.scores[:1], atol=1e-5)
    assert detector.is_anomaly([{"v": [1.0, 2.0]}, {"v": X[-1]}]).tolist() == [True, False]


def test_beside_other_columns_each_fault_is_laid_at_its_own():
    amount, cells = np.random.default_rng(0).normal(50, 5, N), X.tolist()
    amount[10] = 500
    cells[11:15] = None, [0.0] * 48, cells[13][:-1], [np.nan] * 48
    found = detect(pl.DataFrame({"amount": amount, "v": cells})).findings.filter("flagged")
    assert found.select("row", "column", "kind").rows() == [
        *((row + 1, "v", "vector") for row in range(ODD)),
        (11, "amount", "extreme"),
        (12, "v", "missing"),
        (13, "v", "placeholder"),
        (14, "v", "format"),
        (15, "v", "format"),
    ]


def test_a_small_group_is_flagged_and_one_of_over_a_twentieth_is_a_segment():
    random = np.random.default_rng(0)
    for count, flagged in (15, 1), (45, 0):
        rows = random.normal(size=(N, 64)) + np.repeat([2, -2], [count, N - count])[:, None]
        flags = detect(pl.DataFrame({"v": rows})).flags
        assert flags[:count].mean() == pytest.approx(flagged, abs=0.05)


@pytest.mark.parametrize("shape", [(12, 64), (40, 300), (1_000, 2), (1_000, 5), (1_000, 100)])
@pytest.mark.parametrize("offset", [0, 3])
def test_noise_gets_next_to_no_flags(shape, offset):
    rows = np.random.default_rng(0).normal(offset, 1, shape)
    assert detect(pl.DataFrame({"v": rows})).flags.mean() <= 0.01


def test_a_text_that_recurs_does_not_make_the_others_look_far():
    rows = np.vstack([X, np.repeat(X[-3:], 500, axis=0)])
    assert np.flatnonzero(detect(pl.DataFrame({"v": rows})).flags).tolist() == list(range(ODD))


@pytest.mark.parametrize(
    "options", [{"detector": "knn", "set": {"metric": "cosine"}}, {"known": "known"}]
)
def test_another_detector_leaves_the_vectors_to_their_check(options):
    frame = FRAME.with_columns(known=pl.int_range(N) < 2) if "known" in options else FRAME
    assert np.flatnonzero(detect(frame, **options).flags[2:]).tolist() == list(range(ODD - 2))


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        ([[1, 2, 3][: 1 + row % 3] for row in range(60)], "other"),
        ([["a", "b"], ["c", "d"]] * 30, "other"),
        ([[row] for row in range(60)], "other"),
        (["[18, 25]", "[26, 40]", "[41, 65]"] * 20, "category"),
        ([f"[a{row}, b] and so on" for row in range(60)], "text"),
    ],
)
def test_other_lists_are_no_vectors(cells, role):
    assert detect(pl.DataFrame({"n": np.arange(60) % 7, "v": cells})).columns[1].role == role


def test_vectors_are_written_as_text_where_a_format_has_no_lists(tmp_path):
    detect(FRAME, output=tmp_path / "out.csv")
    text = pl.read_csv(tmp_path / "out.csv")["v"]
    assert_array_equal(text.str.json_decode(pl.List(pl.Float32)).to_list(), X)


@pytest.mark.parametrize("batch_rows", [None, 100])
@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.List(pl.Float64)])
def test_vectors_that_a_later_file_lacks_are_one_problem_of_drift(dtype, batch_rows, tmp_path):
    frame = FRAME.with_columns(n=pl.int_range(N) % 9)
    detect(frame, save=tmp_path / "m.ad")
    later = frame.with_columns(v=pl.lit(None, dtype))
    result = ad_table.score(tmp_path / "m.ad", later, batch_rows=batch_rows)
    assert not result.flags.any()
    assert result.problems.select("kind", "column", "example").rows() == [
        ("drift", "v", "v is 100% empty (0% in training)")
    ]


def test_a_vector_of_the_usual_direction_and_a_gross_length():
    places = np.random.default_rng(0).normal([48, 11], 1, (N, 2))
    places[7] *= 10
    top = detect(pl.DataFrame({"v": places})).suspects[0]
    assert (top.row, top.flagged) == (8, True)
    assert top.reason.startswith(f"v has length {np.hypot(*places[7]):.0f} (typically 4")
