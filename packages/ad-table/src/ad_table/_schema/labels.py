"""Read the ``COL[=VALUE]`` of --known and --truth."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.table import Table, is_plain
from ad_table._schema.categories import NO, YES, keys_of
from ad_table._wording import listed, quoted

# "None" is not here: as a label it is an answer, not the lack of one.
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null")
#: What a cell says about its row.
ANOMALY, NORMAL, BLANK = 1, 0, -1


@dataclass(frozen=True)
class Labels:
    anomalous: np.ndarray
    labelled: np.ndarray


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


@dataclass(frozen=True)
class Reviewed:
    """The sorted positions of the rows that --feedback says are ``real`` anomalies, or ``fine``."""

    real: np.ndarray = field(default_factory=lambda: np.arange(0))
    fine: np.ndarray = field(default_factory=lambda: np.arange(0))


@dataclass(frozen=True)
class LabelColumns:
    """Unless ``some_say_normal`` in the whole input, a blank ``truth`` means normal."""

    known: LabelColumn | None
    truth: LabelColumn | None
    reviewed: Reviewed
    some_say_normal: bool = False

    @classmethod
    def find(
        cls, table: Table, known: str | None, truth: str | None, reviewed: Reviewed
    ) -> "LabelColumns":
        return cls(
            None if known is None else LabelColumn.find(table, known, "--known"),
            None if truth is None else LabelColumn.find(table, truth, "--truth"),
            reviewed,
        )

    def is_known(self, table: Table) -> np.ndarray:
        """A verdict overrules the --known column."""
        known = np.zeros(table.frame.height, dtype=bool)
        if self.known:
            known = (self.known.answers(table) == ANOMALY) & ~self.is_cleared(table)
        return np.asarray(known | np.isin(table.input_rows, self.reviewed.real))

    def is_cleared(self, table: Table) -> np.ndarray:
        return np.isin(table.input_rows, self.reviewed.fine)

    def read(self, table: Table) -> tuple[np.ndarray, Labels | None]:
        """The known anomalies, and the truth about the other rows."""
        known = self.is_known(table)
        if self.truth is None:
            return known, None
        answers = self.truth.answers(table)
        labelled = (answers != BLANK) | (not self.some_say_normal)
        return known, Labels(answers == ANOMALY, labelled & ~known)


def check_gradable(anomalies: int, rows: int, known_left_out: bool) -> None:
    if anomalies in (0, rows):
        missing = "normal row" if anomalies else "anomaly"
        where = " outside the --known rows" if known_left_out else ""
        raise InputError(f"--truth marks no {missing}{where}, and a grade needs both kinds")


def split_spec(table: Table, spec: str) -> tuple[str, str | None]:
    """Names and values may both hold "=", so cut where the left part is a column."""
    if "=" not in spec or table.matches(spec):
        return spec, None
    cuts = [position for position, character in enumerate(spec) if character == "="]
    cut = next((c for c in cuts if table.matches(spec[:c])), cuts[0])
    return spec[:cut], spec[cut + 1 :]
