"""Everything that differs between the supported versions of Python and scikit-learn.

The registry imports this module, so scikit-learn is imported only inside the functions.
"""

from __future__ import annotations

import functools
import math
import re
import sys
from contextlib import ExitStack
from typing import Any, Callable, Iterator


def entry_points(group: str) -> Iterator[tuple[str, Any]]:
    """Yield (distribution name, entry point) for each entry point of ``group``, once."""
    if sys.version_info >= (3, 8):
        from importlib import metadata
    else:
        import importlib_metadata as metadata  # pluggy depends on it there

    seen = set()
    for distribution in metadata.distributions():
        for entry_point in distribution.entry_points:
            if entry_point.group != group:
                continue
            # A folder that is on sys.path twice lists its distributions twice.
            name = distribution.metadata["Name"]
            if (name, entry_point.name) not in seen:
                seen.add((name, entry_point.name))
                yield name, entry_point


@functools.lru_cache(maxsize=None)
def sklearn_version() -> tuple[int, ...]:
    """scikit-learn's (major, minor)."""
    import sklearn

    return tuple(int(part) for part in re.findall(r"\d+", sklearn.__version__)[:2])


def joblib() -> Any:
    """The joblib that scikit-learn uses: it bundled its own until 0.21."""
    if sklearn_version() < (0, 21):
        from sklearn.externals import joblib as module
    else:
        import joblib as module
    return module


@functools.lru_cache(maxsize=None)
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a second BLAS, which must be loaded to be seen)

    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # scikit-learn has required a recent enough one only since 1.5
        return None
    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """Limit BLAS to one thread now; leaving the returned context manager lifts the limit."""
    pools = _thread_pools()
    return ExitStack() if pools is None else pools.limit(limits=1, user_api="blas")


def check_array_shape_and_type(X: Any, dtype: Any) -> Any:
    """scikit-learn's ``check_array`` without its test for NaN and infinity."""
    from sklearn.utils import check_array

    keyword = "ensure_all_finite" if sklearn_version() >= (1, 6) else "force_all_finite"
    return check_array(X, dtype=dtype, **{keyword: False})


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """The clustering score, whose name was misspelt until scikit-learn 0.21."""
    from sklearn import metrics

    name = "calinski_harabasz_score" if sklearn_version() >= (0, 21) else "calinski_harabaz_score"
    return float(getattr(metrics, name)(X, labels))


def estimator_checks(estimator: Any) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yield each check that ``check_estimator`` would run, as (name, call)."""
    from sklearn.utils import estimator_checks as checks

    if sklearn_version() >= (1, 6):
        pairs = checks.estimator_checks_generator(estimator)
    elif sklearn_version() >= (0, 22):
        pairs = checks.check_estimator(estimator, generate_only=True)
    else:
        name = type(estimator).__name__
        pairs = (
            (estimator, functools.partial(check, name))
            for check in checks._yield_all_checks(name, estimator)
        )
    for instance, check in pairs:
        function = check
        while isinstance(function, functools.partial):
            function = function.func
        yield function.__name__, functools.partial(check, instance)


def is_unmeetable_share(check: str, error: Exception, estimator: Any) -> bool:
    """Whether a check failed only by demanding an exact share from scores that tie at the cut.

    scikit-learn allows for such ties since 0.21. The share is these checks' last assertion.
    """
    if sklearn_version() >= (0, 21) or "DESIRED: 0.1" not in str(error):
        return False
    if check not in ("check_outliers_train", "check_outliers_fit_predict"):
        return False
    from sklearn.base import clone
    from sklearn.datasets import make_blobs
    from sklearn.utils import shuffle

    X = shuffle(make_blobs(n_samples=300, random_state=0)[0], random_state=7)
    scores = sorted(clone(estimator).fit(X).anomaly_score(X))
    return math.isclose(scores[-30], scores[-31], rel_tol=1e-9)
