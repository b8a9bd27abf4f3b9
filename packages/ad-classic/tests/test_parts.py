"""The tree walk, the grouping of equal rows, and the compiling decorator."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ad_classic import KNN, _sweep
from ad_classic._sorting import sort_columns
from ad_classic.compiling import read_only
from ad_classic.duplicates import distinct_rows
from ad_classic.trees import CompleteTrees
from ad_core import create


def test_read_only_gives_one_layout_and_leaves_its_input_writable():
    X = np.arange(6.0).reshape(2, 3)
    unaligned = np.frombuffer(b"." + X.tobytes(), offset=1).reshape(2, 3)
    for given_rows in (X, X.astype(int), np.asfortranarray(X), X.tolist(), unaligned):
        rows = read_only(given_rows)
        assert rows.dtype == float
        assert (rows.flags.c_contiguous, rows.flags.aligned, rows.flags.writeable) == (1, 1, 0)
        assert rows.tolist() == X.tolist()
    assert X.flags.writeable


def test_a_pickle_holds_the_training_rows_once():
    X = np.random.RandomState(0).normal(size=(200, 100))
    fitted = KNN().fit(X)
    saved = pickle.dumps(fitted)
    assert len(saved) < 1.25 * X.nbytes
    for rows in (X, X + 0.1):
        np.testing.assert_array_equal(
            pickle.loads(saved).anomaly_score(rows), fitted.anomaly_score(rows)
        )


@given(n_trees=st.integers(1, 23), depth=st.integers(0, 5), n_rows=st.sampled_from([0, 1, 260]))
def test_the_walk_equals_a_plain_one(n_trees, depth, n_rows):
    random = np.random.RandomState(n_trees)
    n_nodes = 2**depth - 1
    columns = random.randint(3, size=(n_trees, n_nodes))
    thresholds = random.choice([0, 1, 2, np.inf], (n_trees, n_nodes))
    leaves, X = random.rand(n_trees, n_nodes + 1), random.randint(4, size=(n_rows, 3))
    expected = np.empty((n_rows, n_trees))
    for tree in range(n_trees):
        nodes = np.zeros(n_rows, int)
        for _ in range(depth):
            values = X[np.arange(n_rows), columns[tree, nodes]]
            nodes = 2 * nodes + 1 + (values > thresholds[tree, nodes])
        expected[:, tree] = leaves[tree, nodes - n_nodes]
    trees = CompleteTrees(columns, thresholds, leaves)
    np.testing.assert_allclose(trees.total(X), expected.sum(axis=1))


@pytest.mark.parametrize("seed", range(12))
def test_a_sweep_equals_the_walk_to_the_last_bit(seed):
    random = np.random.RandomState(seed)
    n_trees, depth, width = random.randint(1, 40), random.randint(1, 9), random.choice([1, 3, 40])
    shape = n_trees, 2**depth - 1
    values = np.r_[-np.inf, -0.0, 0.0, np.nan, random.randn(random.choice([3, 500]))]
    thresholds = np.where(random.rand(*shape) < 0.6, random.choice(values, shape), np.inf)
    thresholds[0, 0] = 0
    leaves, X = random.randn(n_trees, 2**depth), random.choice(values, (1601, width))
    trees = CompleteTrees(random.randint(width, size=shape), thresholds, leaves)
    walked = np.r_[trees.total(X[:800]), trees.total(X[800:])]
    # Called directly, since not every processor would choose it.
    splits = _sweep.find_splits(trees._columns, trees._thresholds, trees._n_roots)
    swept = _sweep.sweep(read_only(X), splits, trees._leaves.reshape(trees._n_roots, -1))
    np.testing.assert_array_equal(swept, walked)
    np.testing.assert_array_equal(trees.total(X), walked)


@pytest.mark.parametrize("n", [1, 2, 3, 1024, 1025])
def test_columns_are_sorted_however_close_their_values_lie(n):
    random = np.random.RandomState(n)
    columns = np.array(
        [
            random.randn(n),
            random.choice([-1.0, -0.0, 0.0, 5e-324, 1e100], n),
            1e9 + 1e-5 * random.rand(n),  # only the lost bits differ
            random.randint(1, n + 1, n) * (1 + 1e-15 * random.rand(n)),  # so in a few pairs
        ]
    )
    ordered, rows = sort_columns(columns, np.zeros(4))
    np.testing.assert_array_equal(ordered, np.sort(columns))
    np.testing.assert_array_equal(np.take_along_axis(columns, rows, axis=1), ordered)
    assert (np.sort(rows) == np.arange(n)).all()


def test_trees_refuse_what_would_read_out_of_bounds():
    with pytest.raises(ValueError, match="leaves"):
        CompleteTrees([[0]], [[0.0]], [[1, 2, 3]])
    with pytest.raises(ValueError, match="from 0 up"):
        CompleteTrees([[-1]], [[0.0]], [[1, 2]])
    with pytest.raises(ValueError, match="at least 3 columns"):
        CompleteTrees([[2]], [[0.0]], [[1, 2]]).total([[0, 0]])


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=30),
        elements=st.sampled_from([0.0, -0.0, 1.0, -1.0]),
    )
)
def test_distinct_rows_equal_a_dictionarys(X):
    first, counts, inverse = distinct_rows(X)
    places = {}
    for place, row in enumerate(X.tolist()):
        places.setdefault(tuple(row), []).append(place)
    assert first.tolist() == [found[0] for found in places.values()]
    assert counts.tolist() == [len(found) for found in places.values()]
    np.testing.assert_array_equal(X[first][inverse], X)


def run_twice(source, folder, environment):
    (folder / "module.py").write_text(source)
    command = [sys.executable, str(folder / "module.py")]
    return [subprocess.check_output(command, env=environment, text=True).strip() for _ in range(2)]


MODULE = """
from ad_classic.compiling import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(("home_writable", "second_run"), [(True, "42 1"), (False, "42 0")])
def test_kernels_work_in_a_read_only_install(tmp_path, home_writable, second_run):
    # A file where a folder must go stops even root, whom permissions would not.
    (tmp_path / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if home_writable else home.touch()
    environment = dict(os.environ, HOME=str(home), XDG_CACHE_HOME=str(home / "cache"))
    environment.pop("NUMBA_CACHE_DIR", None)
    assert run_twice(MODULE, tmp_path, environment) == ["42 0", second_run]


RUNTIME_USER = """
import sys
import numpy as np
from ad_classic.compiling import kernel

@kernel
def allocate(n):
    return np.zeros(n)

print(len(allocate(3)), "numba.np.linalg" in sys.modules)
"""


def test_a_cached_kernel_loads_without_readying_the_compiler(tmp_path):
    environment = dict(os.environ, NUMBA_CACHE_DIR=str(tmp_path))
    assert run_twice(RUNTIME_USER, tmp_path, environment) == ["3 True", "3 False"]


@pytest.mark.parametrize(
    ("name", "seed", "spelling"),
    [("iforest", {"random_state": 0}, {"max_samples": "auto"}), ("ocsvm", {}, {"gamma": "scale"})],
)
def test_scikit_learns_spelling_of_a_default_is_accepted(name, seed, spelling):
    X = np.random.RandomState(0).normal(size=(300, 3))
    expected = create(name, **seed).fit(X).train_scores_
    np.testing.assert_array_equal(create(name, **seed, **spelling).fit(X).train_scores_, expected)
