"""Propose the columns, or pairs of columns, that may decide another."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ad_table._schema.columns import NONE, Column, Columns, neighbourhoods

#: Two codes fit in one number as ``first * SPAN + second``: no sample has this many values.
SPAN = 1 << 20
_NEIGHBOURS, _MOST_FOR_PAIRS = 60, 20
_FEWEST_PAIRS = 30
# How much of the way from chance to certainty two rows of one group must be to agreeing. Pairs
# of columns are many, and cut the rows into tiny groups, so they must show more.
_LEAST_AGREEMENT, _LEAST_AGREEMENT_OF_PAIRS = 0.2, 0.9


def group_keys(codes: Sequence[np.ndarray]) -> np.ndarray:
    """One number for the codes of one or two columns, or ``NONE`` if a row lacks either."""
    first = codes[0].astype(np.int64)
    if len(codes) == 1:
        return first
    return np.where((first == NONE) | (codes[1] == NONE), NONE, first * SPAN + codes[1])


def propose(rows: Columns) -> list[tuple[list[str], str]]:
    """Each has the deciding columns and the decided one. The most exact come first."""
    repeating = [c for c in rows if 1 < len(c.counts) <= c.counts.sum() - _FEWEST_PAIRS]
    found = {
        (causes, effect): agreement
        for n, near in enumerate(neighbourhoods(repeating, _NEIGHBOURS))
        for agreement, causes, effect in _search(near, with_pairs=n == 0)
    }
    return [(list(causes), effect) for causes, effect in sorted(found, key=lambda k: -found[k])]


def _search(
    columns: Sequence[Column], with_pairs: bool
) -> Iterator[tuple[float, tuple[str, ...], str]]:
    codes = np.column_stack([column.codes for column in columns]).astype(np.int16)  # few rows
    chance = np.array([((c.counts / c.counts.sum()) ** 2).sum() for c in columns])
    causes = [n for n, column in enumerate(columns) if not _is_measured(column)]
    alone = np.zeros((len(columns), len(columns)))
    for cause in causes:
        alone[cause] = _agreement(codes[:, cause], codes, chance)
    np.fill_diagonal(alone, 0)
    # Where a few values fill a column, a leaning towards one of them is no rule.
    for cause, effect in np.argwhere(alone >= _LEAST_AGREEMENT + chance / 2).tolist():
        yield alone[cause, effect], (columns[cause].name,), columns[effect].name
    undecided = alone.max(axis=0) < _LEAST_AGREEMENT_OF_PAIRS
    for a, b in combinations(causes[:_MOST_FOR_PAIRS] if with_pairs else (), 2):
        together = _agreement(group_keys([codes[:, a], codes[:, b]]), codes, chance) * undecided
        together[[a, b]] = 0
        for effect in np.flatnonzero(together >= _LEAST_AGREEMENT_OF_PAIRS).tolist():
            yield together[effect], (columns[a].name, columns[b].name), columns[effect].name


def _is_measured(column: Column) -> bool:
    """Two rows share an amount by coincidence, so it decides nothing."""
    if column.role != "number" or len(column.values) <= 50:
        return False
    return bool((column.values.to_numpy() % 1).any())


def _agreement(keys: np.ndarray, codes: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """For each column of ``codes``, how far beyond ``chance`` two rows with one key agree in it.

    Each row is compared with the next of its group, so one sort serves all the columns.
    """
    # With its row in its last digits, a key needs only the quick sort that keeps no order.
    keys, order = divmod(np.sort(keys.astype(np.int64) * SPAN + np.arange(len(keys))), SPAN)
    same = np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] != NONE))
    first, second = codes.take(order[same], axis=0), codes.take(order[same + 1], axis=0)
    both, ones = (first != NONE) & (second != NONE), np.ones(len(same), np.float32)
    pairs = (ones @ both).astype(float)
    agreeing = ones @ ((first == second) & both) / np.maximum(pairs, 1)
    return np.where(pairs * (1 - chance) >= _FEWEST_PAIRS, (agreeing - chance) / (1 - chance), 0)
