import threading

import pytest

from ad_core import compat, progress_to, report_progress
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


@pytest.mark.parametrize("n_jobs", [2, 5])
def test_results_keep_their_order_and_each_is_reported_once(n_jobs):
    def square(item):
        report_progress("inner", 1, 1)
        return item * item

    heard = []
    with progress_to(lambda *report: heard.append(report)):
        assert map_threads(square, range(40), n_jobs, "outer") == [i * i for i in range(40)]
    assert heard == [("outer", done, 40) for done in range(1, 41)]


@pytest.mark.parametrize("trouble", [ValueError, KeyboardInterrupt])
def test_trouble_ends_the_queue_and_frees_the_caller_to_use_threads_again(trouble):
    started = []

    def fail(item):
        started.append(item)
        raise trouble(item)

    with pytest.raises(trouble):
        map_threads(fail, range(100), n_jobs=2)
    assert len(started) <= 2
    test_items_run_at_the_same_time()


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda item: 1 / item, [1, 0, 2], n_jobs=2)
