"""A column of number lists of one length, such as embeddings: as lists, or as "[0.1, 0.2]"."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table._io.table import is_number_list
from ad_table._saved import saved
from ad_table._schema.number_feature import sample_rows
from ad_table._schema.number_format import is_gap

_SAMPLE_CELLS = 100
_LEAST_SHARE = 0.9
# Braces are PostgreSQL's.
_IN_BRACKETS = r"(?s)^\s*[\[{].*[\]}]\s*$"
# A shorter list in a text that recurs is a label, like the age band "[18, 25]".
_LONGEST_LABEL = 4


@saved("vector", "name", "size")
@dataclass(frozen=True)
class VectorFeature:
    """``size`` is the length of its lists."""

    name: str
    size: int

    def read(self, column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The vectors, with NaN throughout where there is none, and the rows of the stray cells."""
        lists = _as_lists(column)
        fits = (lists.list.len() == self.size).fill_null(False).to_numpy()
        values = lists.filter(fits).list.to_array(self.size).to_numpy()
        is_finite = np.isfinite(values).all(axis=1)
        if fits.all() and is_finite.all():
            return values, np.zeros(0, np.int64)
        vectors = np.full((len(column), self.size), np.nan, np.float32)
        vectors[np.flatnonzero(fits)[is_finite]] = values[is_finite]
        lacking = np.flatnonzero(np.isnan(vectors[:, 0]))
        return vectors, lacking[~_is_blank(column.gather(lacking))]


def vector_size(column: pl.Series, forced: bool = False) -> int | None:
    """The length that nearly all its lists share, if any. If ``forced``, the commonest."""
    is_text = column.dtype == pl.String
    if not (is_text or is_number_list(column.dtype)):
        return None
    sample = column.drop_nulls() if column.null_count() else column
    sample = sample[sample_rows(len(sample), _SAMPLE_CELLS)]
    if is_text and not sample.str.contains(_IN_BRACKETS).any():
        return None
    sample = sample.filter(~_is_blank(sample))
    lists = _as_lists(sample)
    sizes = lists.list.len().filter(lists.list.eval(pl.element().is_not_null()).list.all())
    counts = np.bincount(sizes.to_numpy().astype(np.int64), minlength=1)
    size = int(counts.argmax())
    is_label = is_text and size <= _LONGEST_LABEL and 2 * sample.n_unique() <= len(sample)
    is_plain_to_see = counts[size] >= _LEAST_SHARE * len(sample) and not is_label
    return size if size > 1 and (forced or is_plain_to_see) else None


def _as_lists(column: pl.Series) -> pl.Series:
    """Null for a cell that is no list, and for an item that is no number."""
    lists = pl.List(pl.Float32)
    if is_number_list(column.dtype):
        return column.cast(lists, strict=False)
    if column.dtype != pl.String:
        return pl.repeat(None, len(column), dtype=lists, eager=True)
    text = column.set(~column.str.contains(_IN_BRACKETS), None).str.strip_chars("[]{} \t\r\n")
    if not text.str.contains(",", literal=True).all():  # numpy prints only spaces between them
        text = text.str.replace_all(r"\s*,\s*|\s+", ",")
    items = pl.element().str.strip_chars().cast(pl.Float32, strict=False)
    return text.str.split(",").list.eval(items)


def _is_blank(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        is_empty = is_gap(column) | column.is_in(["[]", "{}"])
    else:
        is_empty = column.list.len() == 0 if column.dtype == pl.List else column.is_null()
    return is_empty.fill_null(True).to_numpy()
