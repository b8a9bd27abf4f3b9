"""Parameter checks whose errors name the parameter, what it takes and what it got."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, Collection

import numpy as np


def _refuse(name: str, wanted: str, value: Any) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {value!r}")


def check_integer(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> None:
    """Require a whole number within the inclusive bounds."""
    top = math.inf if maximum is None else maximum
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= top
    ):
        bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        raise _refuse(name, f"a whole number {bounds}", value)


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> None:
    """Require a finite number within the given bounds.

    >>> check_number("nu", 2, above=0, at_most=1)
    Traceback (most recent call last):
    ValueError: nu must be a number above 0 and at most 1, not 2
    """
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if (
        math.isfinite(number)
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (below is None or number < below)
        and (at_most is None or number <= at_most)
    ):
        return
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    words = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)
    raise _refuse(name, f"a number {words}".strip(), value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of ``choices``."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise _refuse(name, "one of " + ", ".join(map(repr, choices)), value)


def check_flag(name: str, value: Any) -> None:
    """Require True or False: the text "false" would otherwise count as true."""
    if not isinstance(value, (bool, np.bool_)):
        raise _refuse(name, "True or False", value)


def check_contamination(value: Any) -> None:
    """Require "auto" or a share of the rows."""
    if isinstance(value, str) and value == "auto":
        return
    if not isinstance(value, Real) or not 0 < float(value) <= 0.5:
        raise _refuse("contamination", "'auto' or a share above 0 and at most 0.5", value)


def check_n_jobs(value: Any) -> None:
    """Require what scikit-learn accepts as ``n_jobs``."""
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not value
    ):
        raise _refuse("n_jobs", "a number of threads, -1 for every core, or None", value)


def check_seed(value: Any) -> None:
    """Require what scikit-learn accepts as ``random_state``."""
    if value is not None and not isinstance(value, np.random.RandomState):
        check_integer("random_state", value, 0, 2**32 - 1)
