import threading

import pytest

from ad_core import compat
from ad_core.parallel import map_threads, thread_count


def test_n_jobs_means_what_it_does_in_scikit_learn():
    for n_jobs in (None, 1, 3, -1, -2):
        assert thread_count(n_jobs) == compat.joblib().effective_n_jobs(n_jobs)


def test_items_run_at_the_same_time():
    both_arrived = threading.Barrier(2, timeout=30)
    assert sorted(map_threads(lambda _: both_arrived.wait(), [0, 1], n_jobs=2)) == [0, 1]


def test_a_nested_call_stays_on_its_thread():
    def inner_threads(_):
        found = map_threads(lambda _: threading.get_ident(), range(4), n_jobs=2)
        return set(found) == {threading.get_ident()}

    assert all(map_threads(inner_threads, range(4), n_jobs=2))


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda item: 1 / item, [1, 0, 2], n_jobs=2)
