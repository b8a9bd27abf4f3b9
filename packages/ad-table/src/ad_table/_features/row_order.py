"""An order of the rows that depends on their values alone.

Whatever learns from a sample picks it by position. In this order the sample is the same however
the file was sorted, and so are the scores.
"""

import zlib

import numpy as np

from ad_table._schema.cells import Cells

_BLOCK_CELLS = 1 << 17


def canonical_order(cells: Cells, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The positions of the ``rows`` that a mask marks, by a hash of their cells.

    The numbers' first seven digits decide, and the rest only breaks ties. So neither another
    column nor a last digit lost in a file changes what the detector learns.
    """
    positions = np.flatnonzero(rows)
    hashes = _hash(cells.numbers, np.float32)[positions]
    order = np.argsort(hashes)
    positions, hashes = positions[order], hashes[order]
    same = hashes[1:] == hashes[:-1]
    if len(tied := np.flatnonzero(np.r_[same, False] | np.r_[False, same])):
        own = positions[tied]
        some, schema = cells.take(own), cells.schema
        coded = list(zip(schema.categories, some.codes.T, strict=True))
        coded += [(schema.group, some.groups)] if schema.group else []
        # A code depends on which value came first, and its key does not.
        keys = [np.array([*(zlib.crc32(k.encode()) for k in f.keys), 0])[c] for f, c in coded]
        keys += [_hash(vectors, np.float32) for vectors in some.vectors]
        rest = _hash(np.column_stack([known[own], some.numbers, some.dates, *keys]), np.float64)
        positions[tied] = own[np.lexsort((rest, hashes[tied]))]
    return positions


def _hash(values: np.ndarray, precision: type) -> np.ndarray:
    """By 32 bits at a time, or the zeros that end a whole number would leave few to tell by."""
    words = values.shape[1] * np.dtype(precision).itemsize // 4
    factors = np.random.default_rng(0).integers(2**64, size=words, dtype=np.uint64)
    hashes, step = np.zeros(len(values), np.uint64), max(1, _BLOCK_CELLS // max(words, 1))
    for start in range(0, len(values) if words else 0, step):
        block = values[start : start + step] + 0.0  # or -0.0 would differ
        block[np.isnan(block)] = np.nan  # as might NaNs
        with np.errstate(over="ignore"):
            bits = np.ascontiguousarray(block, dtype=precision).view(np.uint32)
        hashes[start : start + step] = bits.astype(np.uint64) @ factors
    return hashes
