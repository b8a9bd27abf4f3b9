"""Tell whether two cells or rows are the same, although a spreadsheet has saved one of them."""

import hashlib
import re
from collections.abc import Collection, Sequence

import polars as pl

from ad_table._io.result_columns import RESULT_COLUMNS
from ad_table._io.table import Table

_DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}($|[ t])"
_GAPS = ["na", "n/a", "#n/a", "nan", "null"]
_DIGITS = 10


def cell_keys(text: pl.Series) -> pl.Series:
    """One key for the spellings of a value. That of a date has its parts in no order.

    >>> cells = [" CHF", "1,50", "007", "7.0", None, "2024-03-09", "9/3/2024"]
    >>> cell_keys(pl.Series(cells)).to_list()
    ['chf', '1.5', '7', '7', '', '2024 3 9', '2024 3 9']
    """
    text = text.fill_null("").rename("cell")
    spellings, cell = text.unique(), pl.col("cell")
    plain = cell.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    number = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    whole = number.cast(pl.Int64, strict=False)
    key = (
        pl.when(cell.is_in(_GAPS))
        .then(pl.lit(""))
        .when(cell.str.contains(r"^[0-9]+$"))  # an id may have more digits than a float
        .then(cell.str.replace(r"^0+([0-9])", "${1}"))
        .when(whole == number)
        .then(whole.cast(pl.String))
        .when(number.is_finite())
        .then(number.round_sig_figs(_DIGITS).cast(pl.String).str.strip_suffix(".0"))
        .when(cell.str.contains(_DATE))
        .then(cell.str.extract_all(r"[1-9][0-9]*").list.sort().list.join(" "))
        .otherwise(cell)
    )
    keys = spellings.to_frame().select(plain).select(key).to_series()
    return text.replace_strict(spellings, keys, return_dtype=pl.String) if len(text) else text


def keys_in(table: Table, name: str) -> pl.Series:
    """The ``cell_keys`` of a column. They are empty if the table has no such plain column."""
    text = table.text(name)
    if text is None:
        return pl.repeat("", table.frame.height, dtype=pl.String, eager=True)
    return cell_keys(text)


def own_columns(table: Table) -> list[str]:
    """Those that make a row what it is, in an order that does not depend on the file's."""
    names = (name for name in table.frame.columns if name not in RESULT_COLUMNS)
    return sorted(names, key=str.casefold)


def fingerprints(table: Table, columns: Sequence[str]) -> list[str]:
    """A short text for each row's cells in these columns. Files hold it, so it must not change."""
    if not columns:
        return [""] * table.frame.height
    keys = pl.DataFrame({str(n): keys_in(table, name) for n, name in enumerate(columns)})
    rows = keys.select(pl.concat_str(pl.all(), separator="\x1f")).to_series()
    # The letter keeps a spreadsheet from taking it for a number.
    return ["r" + hashlib.blake2b(row.encode(), digest_size=7).hexdigest() for row in rows]


def row_fingerprints(table: Table, hidden: Collection[str]) -> list[str]:
    """Of all but the ``hidden`` columns, whose cells could be guessed from it. It ends in which."""
    names = own_columns(table)
    mask = sum(1 << at for at, name in enumerate(names) if name in hidden)
    shown = [name for name in names if name not in hidden]
    return [f"{each}-{mask:x}" for each in fingerprints(table, shown)]


def columns_of(ending: str, table: Table) -> list[str]:
    """The columns that went into the ``row_fingerprints`` with this ending."""
    mask = int(ending, 16) if re.fullmatch("[0-9a-f]+", ending) else 0
    return [name for at, name in enumerate(own_columns(table)) if not mask >> at & 1]
