"""Distances from one row to many, and many rows through a tree, in vector registers.

numba's own vectoriser keeps such sums in memory, which is several times slower. These functions
emit LLVM's portable vector types instead, which it maps to whatever the processor has. They can be
called only from kernels, take C arrays, and check no bounds.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

#: Points in a tile, an array of shape (columns, TILE_POINTS).
TILE_POINTS = 32
#: Boxes in a box set, an array of shape (columns, 2, SET_BOXES) of lower and upper edges.
SET_BOXES = 16
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: With narrower vectors than these, `sweep_tree` is correct but gains nothing.
HAS_WIDE_VECTORS = "+avx2" in _FEATURES
#: Rows that pass through a tree together. They fill eight registers.
SWEEP_ROWS = 256 if "+avx512bw" in _FEATURES else 128
#: Values that a search compares with at once.
FAN = 8


def _load(builder: Any, data: Any, offset: Any, vector: Any) -> Any:
    address = builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())
    return builder.load(address, align=2)


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), width), None)
    single = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(single, empty, lane_zero)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _distance_code(width: int, boxes: bool) -> Any:
    vector = ir.VectorType(ir.DoubleType(), width)
    zero = ir.Constant(vector, None)
    stride = width * (2 if boxes else 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, index, _, manhattan, bound, _ = arguments
        groups, row, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 5)
        )
        first = builder.mul(index, row.nitems)
        total = cgutils.alloca_once_value(builder, zero)

        def add_columns(absolute: bool) -> None:
            with cgutils.for_range(builder, row.nitems) as loop:
                x = _spread(builder, builder.load(builder.gep(row.data, [loop.index])), width)
                offset = builder.mul(builder.add(first, loop.index), index.type(stride))
                nearest = _load(builder, groups.data, offset, vector)
                if boxes:
                    upper = builder.add(offset, index.type(width))
                    high = _load(builder, groups.data, upper, vector)
                    low = _larger(builder, x, nearest)
                    nearest = builder.select(builder.fcmp_ordered("<", low, high), low, high)
                gap = builder.fsub(x, nearest)
                if absolute:
                    term = _larger(builder, gap, builder.fsub(nearest, x))
                else:
                    term = builder.fmul(gap, gap, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        with builder.if_else(manhattan) as (then, otherwise):
            with then:
                add_columns(absolute=True)
            with otherwise:
                add_columns(absolute=False)
        sums = builder.load(total)
        builder.store(sums, builder.bitcast(out.data, vector.as_pointer()), align=8)
        return _bits(builder, builder.fcmp_ordered("<", sums, _spread(builder, bound, width)))

    return generate


@intrinsic
def measure_tile(
    _: Any, tiles: Any, index: Any, row: Any, manhattan: Any, bound: Any, out: Any
) -> Any:
    """Write the distances from `row` to the points of `tiles[index]` to `out`.

    They are Manhattan or squared Euclidean. Returns a bit for each that is below `bound`.
    """
    signature = types.int64(tiles, types.intp, row, types.boolean, types.float64, out)
    return signature, _distance_code(TILE_POINTS, boxes=False)


@intrinsic
def measure_boxes(
    _: Any, sets: Any, index: Any, row: Any, manhattan: Any, bound: Any, out: Any
) -> Any:
    """As `measure_tile`, to the nearest point of each box of `sets[index]`."""
    signature = types.int64(sets, types.intp, row, types.boolean, types.float64, out)
    return signature, _distance_code(SET_BOXES, boxes=True)


@intrinsic
def not_above(_: Any, values: Any, offset: Any, limit: Any) -> Any:
    """Return a bit for each of `values[offset:][:TILE_POINTS]` not above `limit`.

    The values are float32. NaN is not above anything.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        loaded = _load(
            builder, array.data, arguments[1], ir.VectorType(ir.FloatType(), TILE_POINTS)
        )
        limits = _spread(builder, arguments[2], TILE_POINTS)
        return _bits(builder, builder.fcmp_unordered("<=", loaded, limits))

    return types.int64(values, types.intp, types.float32), generate


@intrinsic
def count_below(_: Any, values: Any, offset: Any, limit: Any) -> Any:
    """Return how many of `values[offset:][:FAN]`, which are float64, are below `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        loaded = _load(builder, array.data, arguments[1], ir.VectorType(ir.DoubleType(), FAN))
        is_below = builder.fcmp_ordered("<", loaded, _spread(builder, arguments[2], FAN))
        return builder.ctpop(_bits(builder, is_below))

    return types.int64(values, types.intp, types.float64), generate


@intrinsic
def sweep_tree(_: Any, nodes: Any, start: Any, stop: Any, ranks: Any, out: Any) -> Any:
    """Write to `out` the leaf that each row reaches in the tree `nodes[start:stop]`.

    All is int16, and `ranks` has the shape (columns, SWEEP_ROWS). A node is (column, rank, leaf,
    next leaf), and comes after its parent. Rows start at leaf 0. Those at a node's leaf, its
    leftmost, move to the next if they have at least its rank.
    """
    vector = ir.VectorType(ir.IntType(16), SWEEP_ROWS)
    zero = ir.Constant(vector, None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nodes, ranks, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 3, 4)
        )
        whole = arguments[1].type
        subtract = cgutils.get_or_insert_function(  # stops at 0
            builder.module, ir.FunctionType(vector, [vector] * 2), f"llvm.usub.sat.v{SWEEP_ROWS}i16"
        )
        reached = cgutils.alloca_once_value(builder, zero)
        with cgutils.for_range(builder, arguments[2], start=arguments[1]) as loop:
            node = builder.gep(nodes.data, [builder.mul(loop.index, whole(4))])
            column, *rest = (builder.load(builder.gep(node, [whole(i)])) for i in range(4))
            rank, leaf, next_leaf = (_spread(builder, value, SWEEP_ROWS) for value in rest)
            offset = builder.mul(builder.zext(column, whole), whole(SWEEP_ROWS))
            now, theirs = builder.load(reached), _load(builder, ranks.data, offset, vector)
            # As one comparison with 0, since a chain of two takes twice as long.
            shortfall = builder.call(subtract, [rank, theirs])
            obstacles = builder.or_(builder.xor(now, leaf), shortfall)
            moves = builder.icmp_unsigned("==", obstacles, zero)
            builder.store(builder.select(moves, next_leaf, now), reached)
        target = builder.bitcast(out.data, vector.as_pointer())
        builder.store(builder.load(reached), target, align=2)
        return context.get_dummy_value()

    return types.none(nodes, types.intp, types.intp, ranks, out), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate
