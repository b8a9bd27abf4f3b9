"""Loops over the references for `LANES` rows at once, one row in each lane of a vector register.

numba's own vectoriser keeps such sums in memory, which is several times slower. These functions
emit LLVM's portable vector types instead, which it maps to whatever the processor has. They can be
called only from kernels, take C arrays of 32-bit values, and check no bounds. No lane sees another,
so a row's result is the same in any company.

Distances are (references, lanes). They are compared as integers, which order as they do.
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

LANES = 16 if "+avx512f" in get_host_cpu_features() else 8
#: `find_ends` gives this many of the smallest distances.
SMALLEST = 4
# References in one turn of a loop, and columns that are added up before they join the total. So
# the additions do not wait on each other.
_AT_ONCE, _GROUP = 4, 5
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_ONES = _INTEGERS([1] * LANES)


def padded(rows: np.ndarray) -> np.ndarray:
    """The references as `measure` takes them. The added ones are infinitely far from any row.

    >>> padded(np.ones((15, 2))).shape
    (16, 5)
    """
    n, d = rows.shape
    filled = np.zeros((n + -n % _AT_ONCE, d + -d % _GROUP), np.float32)
    filled[:n, :d], filled[n:] = rows, np.inf
    return filled


class _Code:
    """Shorthand for writing one function. Its arguments are all arrays."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder, each = builder, zip(signature.args, arguments)
        self.arrays = [context.make_array(kind)(context, builder, value) for kind, value in each]

    def at(self, array: Any, unit: Any, index: Any) -> Any:
        index = ir.IntType(64)(index) if isinstance(index, int) else index
        return self.builder.gep(self.builder.bitcast(array.data, unit.as_pointer()), [index])

    def load(self, array: Any, unit: Any, index: Any) -> Any:
        return self.builder.load(self.at(array, unit, index), align=4)

    def store(self, value: Any, array: Any, index: Any) -> None:
        self.builder.store(value, self.at(array, value.type, index), align=4)

    def fold(
        self, array: Any, step: int, start: Sequence[Any], turn: Callable[..., Sequence[Any]]
    ) -> list[Any]:
        """``values = turn(values, rows)`` for each ``step`` rows of the array, by their numbers."""
        builder, count = self.builder, cgutils.unpack_tuple(self.builder, array.shape)[0]
        held = [cgutils.alloca_once_value(builder, value) for value in start]
        with cgutils.for_range_slice(builder, count.type(0), count, count.type(step)) as (first, _):
            rows = [builder.add(first, count.type(n)) for n in range(step)]
            for value, place in zip(turn(list(map(builder.load, held)), rows), held):
                builder.store(value, place)
        return list(map(builder.load, held))


def _emitted(write: Callable[..., None], *arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        write(code, builder, *code.arrays)
        return context.get_dummy_value()

    return types.void(*arrays), generate


@intrinsic
def measure(_: Any, references: Any, tile: Any, distances: Any) -> Any:
    """Write the Manhattan distances from the `padded` references to a tile of (columns, lanes)."""

    def write(code: _Code, builder: Any, references: Any, tile: Any, distances: Any) -> None:
        width = cgutils.unpack_tuple(builder, tile.shape)[0]
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        fabs = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f32")

        def gap(row: Any, column: Any) -> Any:
            index = builder.add(builder.mul(row, width), column)
            value = code.load(references, ir.FloatType(), index)
            first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
            everywhere = builder.shuffle_vector(first, first, _INTEGERS(None))
            return builder.call(fabs, [builder.fsub(code.load(tile, _FLOATS, column), everywhere)])

        def some_references(_: Any, rows: list[Any]) -> list[Any]:
            def some_columns(totals: list[Any], columns: list[Any]) -> list[Any]:
                add, gaps = builder.fadd, ([gap(row, j) for j in columns] for row in rows)
                parts = (add(add(add(a, b), add(c, d)), e) for a, b, c, d, e in gaps)
                return list(map(add, totals, parts))

            totals = code.fold(tile, _GROUP, [_FLOATS(None)] * _AT_ONCE, some_columns)
            for total, row in zip(totals, rows):
                code.store(total, distances, row)
            return []

        code.fold(references, _AT_ONCE, [], some_references)

    return _emitted(write, references, tile, distances)


@intrinsic
def find_ends(_: Any, distances: Any, ends: Any) -> Any:
    """Write the `SMALLEST` distances, in rising order, and then the largest."""

    def write(code: _Code, builder: Any, distances: Any, ends: Any) -> None:
        def pick(comparison: str, a: Any, b: Any) -> Any:
            return builder.select(builder.icmp_signed(comparison, a, b), a, b)

        def insert(kept: list[Any], rows: list[Any]) -> list[Any]:
            new = code.load(distances, _INTEGERS, rows[0])
            pushed = [new, *(pick(">", each, new) for each in kept[: SMALLEST - 1])]
            return [*(pick("<", a, b) for a, b in zip(kept, pushed)), pick(">", kept[-1], new)]

        start = [_INTEGERS([2**31 - 1] * LANES)] * SMALLEST + [_INTEGERS(None)]
        for place, value in enumerate(code.fold(distances, 1, start, insert)):
            code.store(value, ends, place)

    return _emitted(write, distances, ends)


def _total_below(code: _Code, distances: Any, cut: Any, unit: Any) -> Any:
    """The sum of the distances below the cut, or with integers for the ``unit``, their number."""
    builder, is_count = code.builder, unit is _INTEGERS
    add = builder.add if is_count else builder.fadd

    def added(total: Any, row: Any) -> Any:
        is_below = builder.icmp_signed("<", code.load(distances, _INTEGERS, row), cut)
        term = _ONES if is_count else code.load(distances, unit, row)
        return builder.select(is_below, add(total, term), total)

    start = [unit(None)] * _AT_ONCE
    a, b, c, d = code.fold(distances, _AT_ONCE, start, lambda *each: list(map(added, *each)))
    return add(add(a, b), add(c, d))


@intrinsic
def halve(_: Any, distances: Any, wanted: Any, low: Any, high: Any) -> Any:
    """One step of the search for a cut with the ``wanted`` nearest below it, or some of them at it.

    The cut is from ``low`` to ``high``. A count has no branch to mispredict, as a partition would.
    """

    def write(code: _Code, builder: Any, distances: Any, *state: Any) -> None:
        wanted, low, high = (code.load(each, _INTEGERS, 0) for each in state)
        middle = builder.sub(high, builder.lshr(builder.sub(high, low), _ONES))
        count = _total_below(code, distances, middle, _INTEGERS)
        is_low, is_high = (builder.icmp_signed(way, count, wanted) for way in "<>")
        new_high = builder.select(is_high, builder.sub(middle, _ONES), middle)
        code.store(builder.select(is_high, low, middle), state[1], 0)
        code.store(builder.select(is_low, high, new_high), state[2], 0)

    return _emitted(write, distances, wanted, low, high)


@intrinsic
def total_below(_: Any, distances: Any, cuts: Any, counts: Any, sums: Any) -> Any:
    """Write how many distances are below each lane's cut, and their sum."""

    def write(code: _Code, builder: Any, distances: Any, cuts: Any, counts: Any, sums: Any) -> None:
        for unit, out in ((_INTEGERS, counts), (_FLOATS, sums)):
            code.store(_total_below(code, distances, code.load(cuts, _INTEGERS, 0), unit), out, 0)

    return _emitted(write, distances, cuts, counts, sums)
