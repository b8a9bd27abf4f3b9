"""Turn plain loops over arrays into machine code."""

from __future__ import annotations

from typing import Any, Callable, TypeVar, cast

import numba
import numpy as np

from ad_classic._kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model drops the zero check on each division, which would stop vectorising.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` with numba at its first call. It runs without the GIL.

    The machine code is cached in `NUMBA_CACHE_DIR`, else beside the source, else in the user's
    cache folder. If none is writable, each process compiles for itself.

    The cache is renewed when the kernel changes, or any function or constant that it uses, in
    whichever package. Only the body of a `numba.extending.overload` is beyond its sight.

    >>> @kernel
    ... def double(x):
    ...     return 2 * x
    >>> double(21)
    42
    """
    compiled = numba.njit(**_OPTIONS)(function)
    if compiled is not function:  # as it is with NUMBA_DISABLE_JIT
        compiled.compile = KernelCache(compiled).compile
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Mark a function that only kernels call. It is cached as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Mark a `helper` with loops and one caller. Pasted in there, it is compiled only once."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def summing_helper(function: Function) -> Function:
    """Mark a `helper` whose sums may be taken in any order, which lets them be vectorised."""
    options = dict(_OPTIONS, no_cpython_wrapper=True, fastmath={"reassoc", "contract"})
    return cast(Function, numba.njit(**options)(function))


def read_only(X: np.ndarray) -> np.ndarray:
    """View `X` as a read-only C array of float64, copying only if it is not laid out so.

    numba compiles a kernel again for each layout, and for writable and read-only arrays alike.
    Passing the user's rows through here keeps it to once.
    """
    rows = np.asarray(X, np.float64, order="C")
    flags = rows.flags
    if not flags.aligned:
        rows = rows.copy()
    elif flags.writeable:
        rows = rows.view()
    else:
        return rows
    rows.setflags(write=False)
    return rows


def checked(
    array: Any, shape: tuple[int, ...], below: int | None = None, whole: type = np.int64
) -> np.ndarray:
    """Vet a fitted array for kernels, which check no bounds: it may come from a model file.

    With `below`, it holds whole numbers from 0 up to that, of the type `whole`; otherwise floats.

    >>> checked([0, 3], (2,), below=3)
    Traceback (most recent call last):
    ValueError: This detector's state is damaged: its arrays do not fit together.
    """
    given = np.asarray(array)
    in_range = below is None or not given.size or 0 <= given.min() <= given.max() < below
    if given.shape != shape or not in_range:
        raise ValueError("This detector's state is damaged: its arrays do not fit together.")
    return np.require(given, np.float64 if below is None else whole, ["C", "A", "W", "E"])
