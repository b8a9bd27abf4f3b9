"""Manhattan distances from a few rows to many, with the sums held in vector registers.

numba's own vectoriser keeps such sums in memory, which is half as fast and slower to compile. This
emits LLVM's portable vector types instead, which it maps to whatever the processor has.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

#: Rows measured at once. Each reference is loaded once for them all.
BATCH = 4
# References side by side in a vector. The sums are the same for any number of them.
_LANES = 16 if "+avx512f" in get_host_cpu_features() else 8
# Columns added up before they join the total, so that the additions do not wait on each other.
_GROUP = 5


def tiled(rows: np.ndarray) -> np.ndarray:
    """The rows in single precision as (tiles, columns, lanes), filled up with zeros.

    >>> tiled(np.ones((15, 2))).size
    80
    """
    n, d = rows.shape
    padded = np.zeros((n + -n % _LANES, d + -d % _GROUP), np.float32)
    padded[:n, :d] = rows
    return padded.reshape(-1, _LANES, padded.shape[1]).transpose(0, 2, 1).copy()


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    batch, tiles, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments)
    )
    n_tiles, width, _ = cgutils.unpack_tuple(builder, tiles.shape)
    number, vector = width.type, ir.VectorType(ir.FloatType(), _LANES)
    fabs = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{_LANES}f32"
    )

    def at(array: Any, unit: Any, row: Any, length: Any, column: Any) -> Any:
        start = builder.bitcast(array.data, unit.as_pointer())
        return builder.gep(start, [builder.add(builder.mul(row, length), column)])

    def in_every_lane(row: int, column: Any) -> Any:
        value = builder.load(at(batch, vector.element, number(row), width, column))
        first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

    totals = [cgutils.alloca_once(builder, vector) for _ in range(BATCH)]
    with cgutils.for_range(builder, n_tiles) as tile:
        for total in totals:
            builder.store(vector(None), total)
        with cgutils.for_range_slice(builder, number(0), width, number(_GROUP)) as (start, _):
            columns = [builder.add(start, number(j)) for j in range(_GROUP)]
            theirs = [
                builder.load(at(tiles, vector, tile.index, width, j), align=4) for j in columns
            ]
            for row, total in enumerate(totals):
                a, b, c, d, e = (
                    builder.call(fabs, [builder.fsub(in_every_lane(row, j), values)])
                    for j, values in zip(columns, theirs)
                )
                part = builder.fadd(builder.fadd(builder.fadd(a, b), builder.fadd(c, d)), e)
                builder.store(builder.fadd(builder.load(total), part), total)
        for row, total in enumerate(totals):
            place = at(out, vector, number(row), n_tiles, tile.index)
            builder.store(builder.load(total), place, align=4)
    return context.get_dummy_value()


@intrinsic
def measure(_: Any, batch: Any, tiles: Any, out: Any) -> Any:
    """Write the distances from `BATCH` rows as wide as the `tiled` ones to the rows of `out`.

    It can be called only from a kernel, takes C arrays of float32, and checks no bounds.
    """
    return types.void(batch, tiles, out), _generate
