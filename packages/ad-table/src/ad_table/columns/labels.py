"""Read the ``COL[=VALUE]`` of --known and --truth."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table.columns.categories import NO, YES, keys_of
from ad_table.errors import InputError
from ad_table.table import Table
from ad_table.wording import listed, quoted

# "None" is not here: as a label it is an answer, not the lack of one.
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null")


@dataclass(frozen=True)
class Labels:
    """``columns`` has every column of the given name. The first one holds the labels."""

    columns: list[str]
    anomalous: np.ndarray
    labelled: np.ndarray


def read_labels(table: Table, spec: str, option: str) -> Labels:
    name, value = split_spec(table, spec)
    columns = table.find(name, option)
    column = table.frame.get_column(columns[0])
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise InputError(f"{option}: column {quoted(name)} holds no text, numbers or booleans")
    text = column.cast(pl.String).fill_null("")
    spellings = text.unique(maintain_order=True)
    keys = keys_of(spellings)
    blank = keys.is_in(_BLANK)
    found = spellings.filter(~blank).to_list()
    holds = f"it holds {listed(found, 5)}" if found else "it is empty"

    if value is None:
        marks = keys.is_in(YES)
        if not (marks | blank | keys.is_in(NO)).all():
            raise InputError(
                f"{option}: column {quoted(name)} is not 1/0 or yes/no ({holds}); "
                f"say which value marks an anomaly: {option} {name}=VALUE"
            )
    else:
        key = keys_of(pl.Series([value]))[0]
        marks = keys == key
        # A frame's True is the same answer as a file's 1 or yes.
        for same in (YES, NO):
            if column.dtype == pl.Boolean and key in same:
                marks = keys.is_in(same)
    if not marks.any():
        wanted = "1 or yes" if value is None else quoted(value)
        raise InputError(f"{option}: no row has {wanted} in column {quoted(name)}; {holds}")

    anomalous = text.is_in(spellings.filter(marks).to_list()).to_numpy()
    if (marks | blank).all():  # only the anomalies are marked, so a blank means normal
        return Labels(columns, anomalous, np.ones_like(anomalous))
    labelled = text.is_in(spellings.filter(marks | ~blank).to_list()).to_numpy()
    return Labels(columns, anomalous, labelled)


def split_spec(table: Table, spec: str) -> tuple[str, str | None]:
    """Names and values may both hold "=", so cut where the left part is a column."""
    if "=" not in spec or table.matches(spec):
        return spec, None
    cuts = [position for position, character in enumerate(spec) if character == "="]
    cut = next((c for c in cuts if table.matches(spec[:c])), cuts[0])
    return spec[:cut], spec[cut + 1 :]
