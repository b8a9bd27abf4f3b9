"""Propose the sums and products that a table's number columns may keep.

Trying every formula on every row would be far too slow. Instead each column is reduced to a few
fingerprints, each a random blend of some rows. A formula that holds in those rows holds in their
blend, so its two sides come out side by side when all short sums are sorted by a fingerprint. A
product is a sum of logarithms.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

import numpy as np

# Small blends survive wrong and empty cells; large ones reach the columns that are mostly zero.
_BLEND_ROWS = (2, 2, 3, 3, 3, 4, 4, 4, 6, 6, 8, 8, 12, 16, 24, 32)
_NEIGHBOURS = 3
_FEWEST_MATCHES = 3
_MOST_PROPOSALS = 200


@lru_cache(maxsize=4)
def _sides(width: int) -> np.ndarray:
    """The weights of a, a + b, a - b and a + b + c, for all columns: (sides, width)."""
    eye = np.eye(width)
    pairs = np.array(list(combinations(range(width), 2)), int).reshape(-1, 2)
    triples = np.array(list(combinations(range(width), 3)), int).reshape(-1, 3)
    first, second = eye[pairs[:, 0]], eye[pairs[:, 1]]
    return np.vstack([eye, first + second, first - second, eye[triples].sum(axis=1)])


def propose(values: np.ndarray, slack: np.ndarray) -> Iterator[np.ndarray]:
    """Signs of 1, 0 and -1 under which the columns may add up to a constant, the shortest first.

    ``values`` is (rows, columns), and ``slack`` is how far each may be off through rounding.
    """
    prints, margins = _fingerprints(values, slack)
    sides = _sides(values.shape[1])
    signed = prints.T @ sides.T  # (blends, sides), so that the sorts run along rows
    order = np.argsort(np.abs(signed))
    flat = order + np.arange(len(order))[:, None] * len(sides)
    signed, room = signed.take(flat), (margins.T @ np.abs(sides.T)).take(flat)
    sizes, found = np.abs(signed), []
    for step in range(1, _NEIGHBOURS + 1):
        at = np.flatnonzero(sizes[:, step:] - sizes[:, :-step] <= room[:, step:] + room[:, :-step])
        blend, place = divmod(at, len(sides) - step)
        left, right = order[blend, place], order[blend, place + step]
        same = np.sign(signed[blend, place]) == np.sign(signed[blend, place + step])
        found.append((np.minimum(left, right) * len(sides) + np.maximum(left, right)) * 2 + same)
    pairs, votes = np.unique(np.concatenate(found), return_counts=True)
    if not len(pairs := pairs[votes >= 2]):
        return
    signs = (
        sides[pairs // 2 // len(sides)]
        - (pairs % 2 * 2 - 1)[:, None] * sides[pairs // 2 % len(sides)]
    )
    terms = np.abs(signs).sum(axis=1)
    signs = signs[(np.abs(signs).max(axis=1, initial=0) == 1) & (terms >= 2) & (terms <= 5)]
    # The last column of a formula is taken for its result.
    last = signs.shape[1] - 1 - (signs[:, ::-1] != 0).argmax(axis=1)
    signs = np.unique(signs * signs[np.arange(len(signs)), last][:, None], axis=0)
    matches = (np.abs(signs @ prints) <= np.abs(signs) @ margins).sum(axis=1)
    signs, matches = signs[matches >= _FEWEST_MATCHES], matches[matches >= _FEWEST_MATCHES]
    best = np.lexsort((np.abs(signs).sum(axis=1), -matches))[:_MOST_PROPOSALS]
    yield from signs[best][np.argsort(np.abs(signs[best]).sum(axis=1), kind="stable")].astype(int)


def _fingerprints(values: np.ndarray, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(columns, blends), twice. A blend's weights add up to zero, so constants drop out."""
    rng, present = np.random.default_rng(0), np.isfinite(values)
    telling = present & (values != 0)
    odds = (telling / np.maximum(telling.sum(axis=0), 1)).sum(axis=1) + 1e-9
    odds *= 0.1 ** np.minimum((~present).sum(axis=1), 20)
    # The rows whose exponential clocks ring first are a draw with these odds, without repeats.
    clocks, size = rng.standard_exponential((len(_BLEND_ROWS), len(values))) / odds, _BLEND_ROWS[-1]
    rows = np.argpartition(clocks, min(size, len(values)) - 1)[:, :size]
    rows = np.take_along_axis(rows, np.take_along_axis(clocks, rows, axis=1).argsort(), axis=1)
    used = np.arange(rows.shape[1]) < np.array(_BLEND_ROWS)[:, None]
    weights = rng.normal(size=rows.shape)
    weights = used * (weights - weights.mean(axis=1, keepdims=True, where=used))
    blends = np.einsum("br,brc->cb", weights, np.where(present[rows], values[rows], 0))
    blends[(used[:, :, None] & ~present[rows]).any(axis=1).T] = np.nan
    margins = np.einsum("br,brc->cb", np.abs(weights), np.where(present[rows], slack[rows], 0))
    # A column with a gap in these rows must match nothing.
    noise = rng.uniform(1, 2, blends.shape) * 1e3 * np.abs(np.nan_to_num(blends)).max(initial=1)
    return np.where(np.isnan(blends), noise, blends), margins
