"""Count the gaps, stray cells and skipped rows of an input, for the notes on it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from ad_table._schema.partition import Partition
from ad_table._schema.skipped_rows import Skip
from ad_table._schema.survey import ColumnUse
from ad_table._wording import counted, quoted


@dataclass
class ColumnCounts:
    """``examples`` has the first stray cell by column, and the first row number by ``Skip``."""

    rows: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    strays: Counter[str] = field(default_factory=Counter)
    skipped: Counter[Skip] = field(default_factory=Counter)
    examples: dict[str | Skip, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Partition) -> "ColumnCounts":
        table = rows.table
        found = cls(len(rows), Counter({use.name: use.gaps for use in rows.uses if use.gaps}))
        for name, strays in rows.strays.items():
            row = int(strays.rows[0])
            found.strays[name] = len(strays.rows)
            found.examples[name] = (
                f"{strays.noun}, first {quoted(str(table.frame[name][row]))} "
                f"in row {table.row_number(row):,}"
            )
        for skip in Skip:
            if len(skipped := np.flatnonzero(rows.skips == skip)):
                found.skipped[skip] = len(skipped)
                found.examples[skip] = f"{table.row_number(skipped[0]):,}"
        return found

    def add(self, later: "ColumnCounts") -> None:
        self.rows += later.rows
        self.gaps.update(later.gaps)
        self.strays.update(later.strays)
        self.skipped.update(later.skipped)
        self.examples = later.examples | self.examples

    def counted_in(self, uses: list[ColumnUse]) -> list[ColumnUse]:
        faulty = self.gaps.keys() | self.strays.keys()
        return [
            replace(use, gaps=self.gaps[use.name], strays=self.strays[use.name])
            if use.name in faulty or use.gaps or use.strays
            else use
            for use in uses
        ]

    def notes(self) -> list[str]:
        strays = [
            f"column {quoted(name)} has {counted(count, 'cell')} with no usable "
            f"{self.examples[name]}; such cells count as gaps"
            for name, count in self.strays.items()
        ]
        skipped = [skip.note(count, self.examples[skip]) for skip, count in self.skipped.items()]
        empty = [
            f"column {quoted(name)}, which the model uses, is empty"
            for name, gaps in self.gaps.items()
            if gaps == self.rows
        ]
        return [*strays, *skipped, *empty]
