import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ad_classic.neighbors import NeighborIndex

SEARCHES = [("euclidean", "tree"), ("manhattan", "tree"), ("euclidean", "products")]
SHAPES = {
    "normal": lambda X: X,
    "binary": lambda X: (X > 0.5).astype(float),
    "heavy tails": lambda X: np.exp(8 * X),
    "far from the origin": lambda X: X + 1e9,
    "tight, distant clusters": lambda X: 1e-4 * X + 1e5 * np.sign(X[:, :1]),
    "sorted": lambda X: np.sort(X, axis=0),
}


def assert_exact(index, rows, counts, queries, k, metric):
    every = cdist(queries, rows, "cityblock" if metric == "manhattan" else metric)
    distances, indices = index.query(queries, k)
    expected = np.sort(np.repeat(every, counts, axis=1), axis=1)[:, :k]
    np.testing.assert_allclose(distances, expected, rtol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(every, indices, axis=1), expected, rtol=1e-9)
    assert all((np.bincount(found, minlength=len(rows)) <= counts).all() for found in indices)


@pytest.mark.parametrize(("metric", "algorithm"), SEARCHES)
@pytest.mark.parametrize("shape", SHAPES)
@given(
    n_rows=st.sampled_from([1, 2, 32, 33, 321, 2100]),
    width=st.sampled_from([1, 3, 40]),
    k=st.sampled_from([1, 5, 20, 70]),
    most_copies=st.sampled_from([1, 4]),
)
def test_the_search_equals_brute_force(metric, algorithm, shape, n_rows, width, k, most_copies):
    random = np.random.RandomState(n_rows + width + k)
    X = random.permutation(SHAPES[shape](random.standard_normal((n_rows + 8, width))))
    rows = np.sort(X[8:], axis=0) if shape == "sorted" else X[8:]
    counts = random.randint(1, most_copies + 1, n_rows)
    index = NeighborIndex(rows, counts, metric, algorithm)
    assert_exact(index, rows, counts, np.r_[X[:8], rows[:3]], min(k, counts.sum()), metric)


@pytest.mark.parametrize(("metric", "algorithm"), SEARCHES)
def test_queries_too_far_for_single_precision(metric, algorithm):
    rows = np.random.RandomState(0).standard_normal((2500, 3))
    queries = 10.0 ** np.arange(0, 80, 2)[:, None] * [1, -1, 0]
    index = NeighborIndex(rows, metric=metric, algorithm=algorithm)
    assert_exact(index, rows, np.ones(2500, int), queries, 4, metric)


@pytest.mark.parametrize(("metric", "algorithm"), SEARCHES)
def test_own_rows_skip_exactly_one_match(metric, algorithm):
    rows = np.random.RandomState(0).randint(12, size=(3000, 3)).astype(float)
    index = NeighborIndex(rows, metric=metric, algorithm=algorithm)
    distances, indices = index.query_own_rows(4, n_jobs=3)
    np.testing.assert_array_equal(distances, index.query(rows, 5)[0][:, 1:])
    np.testing.assert_array_equal(indices, index.query(rows, 4, skip_match=True)[1])


def test_the_data_choose_the_search():
    random = np.random.RandomState(0)
    assert NeighborIndex(random.standard_normal((5000, 40))).algorithm == "products"
    on_a_plane = random.standard_normal((5000, 2)) @ random.standard_normal((2, 40))
    assert NeighborIndex(on_a_plane).algorithm == "tree"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: NeighborIndex([[np.nan]]), "finite"),
        (lambda: NeighborIndex(np.empty((0, 2))), "some values"),
        (lambda: NeighborIndex([[1]], counts=[0]), "counts"),
        (lambda: NeighborIndex([[1]], metric="cosine"), "metric"),
        (lambda: NeighborIndex([[1]], metric="manhattan", algorithm="products"), "algorithm"),
        (lambda: NeighborIndex([[1]]).query([[1, 2]], 1), "1 columns"),
        (lambda: NeighborIndex([[1]]).query([[np.inf]], 1), "finite"),
        (lambda: NeighborIndex([[1], [2]]).query([[1]], 2, skip_match=True), "k must"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [401, 700])
def test_a_short_wide_tables_own_neighbours_are_exact(n_rows, n_jobs):
    rows = np.random.RandomState(0).standard_t(3, (n_rows, 320))
    distances, _ = NeighborIndex(rows).query_own_rows(5, n_jobs)
    np.testing.assert_allclose(distances, np.sort(cdist(rows, rows))[:, 1:6], rtol=1e-9)
