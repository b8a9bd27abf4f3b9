"""Read the ``COL[=VALUE]`` of --known and --truth."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table.columns.categories import NO, YES, keys_of
from ad_table.errors import InputError
from ad_table.table import Table, is_plain
from ad_table.wording import listed, quoted

# "None" is not here: as a label it is an answer, not the lack of one.
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null")
#: What a cell says about its row.
ANOMALY, NORMAL, BLANK = 1, 0, -1


@dataclass(frozen=True)
class Labels:
    anomalous: np.ndarray
    labelled: np.ndarray

    @classmethod
    def of(cls, answers: np.ndarray, some_say_normal: bool) -> "Labels":
        """Where only the anomalies are marked, a blank means normal."""
        return cls(answers == ANOMALY, (answers != BLANK) | (not some_say_normal))

    def without(self, rows: np.ndarray) -> "Labels":
        return Labels(self.anomalous, self.labelled & ~rows)


@dataclass(frozen=True)
class LabelColumn:
    """``columns`` has every column of the given ``name``. The first one holds the labels."""

    option: str
    name: str
    value: str | None
    columns: list[str]

    @classmethod
    def find(cls, table: Table, spec: str, option: str) -> "LabelColumn":
        name, value = split_spec(table, spec)
        columns = table.find(name, option)
        dtype = table.frame.get_column(columns[0]).dtype
        if not is_plain(dtype) or dtype == pl.Duration:
            raise InputError(f"{option}: column {quoted(name)} holds no text, numbers or booleans")
        return cls(option, name, value, columns)

    def read(self, table: Table) -> Labels:
        """The labels of a whole input, which must mark some row."""
        answers = self.answers(table)
        if not (answers == ANOMALY).any():
            raise self.marks_nothing(table)
        return Labels.of(answers, bool((answers == NORMAL).any()))

    def answers(self, table: Table) -> np.ndarray:
        """``ANOMALY``, ``NORMAL`` or ``BLANK`` for each row."""
        column = table.frame.get_column(self.columns[0])
        text = column.cast(pl.String).fill_null("")
        spellings = text.unique()
        keys = keys_of(spellings)
        blank = keys.is_in(_BLANK)
        if self.value is None:
            marks = keys.is_in(YES)
            if not (marks | blank | keys.is_in(NO)).all():
                raise InputError(
                    f"{self.option}: column {quoted(self.name)} is not 1/0 or yes/no "
                    f"({self._holds(table)}); say which value marks an anomaly: "
                    f"{self.option} {self.name}=VALUE"
                )
        else:
            key = keys_of(pl.Series([self.value]))[0]
            marks = keys == key
            # A frame's True is the same answer as a file's 1 or yes.
            for same in (YES, NO):
                if column.dtype == pl.Boolean and key in same:
                    marks = keys.is_in(same)
        answers = np.select([marks.to_numpy(), blank.to_numpy()], [ANOMALY, BLANK], NORMAL)
        return text.replace_strict(spellings, answers, return_dtype=pl.Int8).to_numpy()

    def marks_nothing(self, table: Table) -> InputError:
        wanted = "1 or yes" if self.value is None else quoted(self.value)
        return InputError(
            f"{self.option}: no row has {wanted} in column {quoted(self.name)}; "
            f"{self._holds(table)}"
        )

    def _holds(self, table: Table) -> str:
        column = table.frame.get_column(self.columns[0])
        spellings = column.cast(pl.String).drop_nulls().unique(maintain_order=True)
        found = spellings.filter(~keys_of(spellings).is_in(_BLANK)).to_list()
        return f"it holds {listed(found, 5)}" if found else "it is empty"


def split_spec(table: Table, spec: str) -> tuple[str, str | None]:
    """Names and values may both hold "=", so cut where the left part is a column."""
    if "=" not in spec or table.matches(spec):
        return spec, None
    cuts = [position for position, character in enumerate(spec) if character == "="]
    cut = next((c for c in cuts if table.matches(spec[:c])), cuts[0])
    return spec[:cut], spec[cut + 1 :]
