"""Count cells by the kind of row that they are in, as a category column tells it."""

import numpy as np

from ad_table._schema.columns import Column, Columns

_MOST_KINDS, _MOST_KIND_COLUMNS = 200, 20


def kind_columns(sample: Columns) -> list[Column]:
    """The categories that may tell what kind of row this is."""
    columns = sample.with_role("category")[:_MOST_KIND_COLUMNS]
    return [column for column in columns if len(column.values) <= _MOST_KINDS]


def count_by_kind(by: Column, chosen: np.ndarray) -> np.ndarray:
    """For each of ``by``'s values, its rows among those that the mask has chosen."""
    return np.bincount(by.codes[chosen] + 1, minlength=len(by.counts) + 1)[1:]


def is_told_by(by: Column, chosen: np.ndarray) -> bool:
    """Whether the chosen rows are those with certain values of ``by``, or all but its usual one."""
    if not len(by.counts) or not chosen.any():
        return False
    counts, usual = count_by_kind(by, chosen), by.counts.argmax()
    in_kinds = counts[(counts >= 0.9 * by.counts) & (counts >= 3)].sum()
    unusual = chosen.sum() - counts[usual]
    is_unusual = unusual >= max(2, 0.9 * (len(chosen) - by.counts[usual]))
    return bool(max(in_kinds, unusual * is_unusual) >= 0.6 * chosen.sum())
