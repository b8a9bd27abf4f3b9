"""Which of a row's numbers make it odd, found by repairing them and scoring the row again.

A detector's own explanation only suggests candidates. Where two columns are closely tied, a fault
in a third one leaks into their parts, and they would take the blame.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ad_table._features.relations import Relation, largest_in_rows
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales

_CANDIDATES = 4
# If repairs account for less of a row's score than this, too many cells are wrong together.
_LEAST_REPAIRED = 0.1


def net_parts(parts: np.ndarray, relations: list[list[Relation]]) -> np.ndarray:
    """Set each negative part against the positive parts of the columns that move with it.

    In an exact explanation, two closely tied columns can have huge parts of opposite sign that
    add up to little. Left alone, the positive one would crowd out the row's real fault.
    """
    net = parts.copy()
    for column in np.flatnonzero((parts < 0).any(axis=0)):
        partners = [relation.partner for relation in relations[column]]
        credit = np.maximum(parts[:, partners], 0)
        total = credit.sum(axis=1, keepdims=True)
        shares = np.divide(credit, total, out=np.zeros_like(credit), where=total > 0)
        net[:, partners] += shares * np.minimum(parts[:, [column]], 0)
    return net


def by_repair(
    parts: np.ndarray, cells: Cells, own: np.ndarray, score: Callable[[Cells], np.ndarray]
) -> np.ndarray:
    """``parts``, shared out anew. ``score`` gives ``own`` for the cells, and fills their gaps.

    A cell is repaired by making it a gap. Its part is how far the score falls when it alone is
    repaired, plus how far it rises when it alone is left as it is.
    """
    features, each = cells.schema.numbers, np.arange(len(cells))[:, None]
    low, high = on_their_scales(features, np.array([(f.low, f.high) for f in features]).T)
    far = np.abs(on_their_scales(features, cells.numbers) - (low + high) / 2) / (
        high - low + 1e-300
    )
    ranking = parts.copy()
    farthest = np.where(np.isfinite(parts), far, -1).argmax(axis=1)[:, None]
    ranking[each, farthest] = np.inf
    candidates = largest_in_rows(ranking, _CANDIDATES)
    is_value = np.isfinite(parts[each, candidates])

    def height(repaired: np.ndarray) -> np.ndarray:
        numbers = cells.numbers.copy()
        numbers[each, candidates] = np.where(repaired & is_value, np.nan, numbers[each, candidates])
        return np.arcsinh(score(replace(cells, numbers=numbers)))

    alone = np.eye(candidates.shape[1], dtype=bool)
    before, after = np.arcsinh(own)[:, None], height(is_value)[:, None]
    falls = before - np.column_stack([height(one) for one in alone])
    rises = np.column_stack([height(~one) for one in alone]) - after
    found = np.zeros_like(parts)
    found[each, candidates] = (np.maximum(falls, 0) + np.maximum(rises, 0)) * is_value
    largest = found.max(axis=1, keepdims=True)
    tells = largest > _LEAST_REPAIRED * np.abs(before)
    scale = np.maximum(parts.max(axis=1, keepdims=True), 1e-300) / np.where(tells, largest, 1)
    return np.where(tells & np.isfinite(parts), found * scale, parts)
