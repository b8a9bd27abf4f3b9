"""The base methods that docs/plugins.md lets a plugin call."""

import numpy as np
import pandas as pd
import pytest
from example_detectors import Plain, Series
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import ad_core


def test_check_new_rows_gives_the_array_or_the_errors_of_anomaly_score(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(NotFittedError):
        Plain()._check_new_rows(frame)
    fitted = Plain().fit(frame)
    assert_array_equal(fitted._check_new_rows(frame), X)
    assert fitted._check_new_rows(X.astype(np.float32)).dtype == np.float32
    for bad, complaint in [(frame[list("abdc")], "order"), (X[:, :3], "3 f"), (X * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=complaint):
            fitted._check_new_rows(bad)


@pytest.mark.parametrize("n_rows", [1, 64, 65, 300])
def test_in_blocks_fills_every_row_from_float64_blocks(X, n_rows):
    detector, seen = Plain(n_jobs=2), []
    detector.max_block_rows = 64
    rows, out = np.asfortranarray(X[:n_rows], np.float32), np.empty((n_rows, 2))

    def first_two(block):
        assert block.dtype == np.float64
        assert block.flags.c_contiguous
        seen.append(len(block))
        return block[:, :2]

    assert detector._in_blocks(first_two, rows, out, "picking") is out
    assert_array_equal(out, rows[:, :2])
    assert sum(seen) == n_rows
    assert max(seen) <= 64


@pytest.mark.parametrize("kind", [Plain, Series])
def test_in_blocks_reports_its_stage_and_refuses_a_result_of_another_length(X, kind):
    detector, stages = kind(), set()
    detector.max_block_rows = 64
    with ad_core.progress_to(lambda stage, done, total: stages.add(stage)):
        detector._in_blocks(np.abs, X, np.empty(X.shape), "sizing")
    assert stages == {"sizing"}
    with pytest.raises(ValueError, match="gave shape"):
        detector._in_blocks(lambda block: block[:1], X, np.empty(X.shape), "sizing")


@pytest.mark.parametrize("size", [1, 7, 299, 1000])
def test_in_stretches_and_in_blocks_give_what_the_whole_series_gives(X, size):
    detector = Series().fit(X)
    whole = detector._score(X)
    found = detector._in_stretches(detector._score, X, np.empty(len(X)), "scoring", size, 2)
    assert_allclose(found, whole)
    detector.max_block_rows = size
    assert_allclose(detector._in_blocks(detector._score, X, np.empty(len(X)), "scoring"), whole)
