"""Count the gaps, stray cells and skipped rows of an input, at once or batch by batch."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from ad_table.columns.cells import Cells
from ad_table.columns.survey import ColumnUse, Survey
from ad_table.encoding.context import Context
from ad_table.rows import skip_note
from ad_table.table import Table
from ad_table.wording import counted, quoted


@dataclass
class Oddities:
    """``gaps`` and ``strays`` are by column, and ``skipped`` by reason."""

    rows: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    strays: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    first_strays: dict[str, str] = field(default_factory=dict)
    first_skipped: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, survey: Survey, skipped: dict[str, np.ndarray]) -> "Oddities":
        found = cls(table.frame.height, Counter({u.name: u.gaps for u in survey.uses if u.used}))
        for name, strays in survey.strays.items():
            row = int(strays.rows[0])
            found.strays[name] = len(strays.rows)
            found.first_strays[name] = (
                f"{strays.noun}, first {quoted(str(table.frame[name][row]))} "
                f"in row {table.row_number(row):,}"
            )
        for reason, rows in skipped.items():
            found.skipped[reason] = len(rows)
            found.first_skipped[reason] = table.row_number(rows[0])
        return found

    def add(self, later: "Oddities") -> None:
        self.rows += later.rows
        self.gaps.update(later.gaps)
        self.strays.update(later.strays)
        self.skipped.update(later.skipped)
        self.first_strays = later.first_strays | self.first_strays
        self.first_skipped = later.first_skipped | self.first_skipped

    def counted_in(self, uses: list[ColumnUse]) -> list[ColumnUse]:
        return [replace(u, gaps=self.gaps[u.name], strays=self.strays[u.name]) for u in uses]

    def notes(self) -> list[str]:
        strays = [
            f"column {quoted(name)} has {counted(count, 'cell')} with no usable "
            f"{self.first_strays[name]}; such cells count as gaps"
            for name, count in self.strays.items()
        ]
        skipped = [skip_note(why, n, self.first_skipped[why]) for why, n in self.skipped.items()]
        empty = [
            f"column {quoted(name)}, which the model uses, is empty"
            for name, gaps in self.gaps.items()
            if gaps == self.rows
        ]
        return strays + skipped + empty


def count_alone(context: Context | None, cells: Cells, judged: np.ndarray) -> int:
    """The judged rows that have no group to be judged against."""
    return int(np.count_nonzero(context.known(cells.groups[judged]) < 0)) if context else 0


def alone_notes(count: int) -> list[str]:
    note = (
        f"judged {counted(count, 'row')} against the whole table: "
        "their group is too small, new or not given"
    )
    return [note] if count else []
