"""Tables that a job writes beside the scored rows, such as its findings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from ad_table._io.listing import Listing
from ad_table._io.output_paths import (
    TABLE_ENDINGS,
    FileKind,
    Output,
    check_file,
    check_not_reviewed,
    writing_to,
)
from ad_table._io.places import Place
from ad_table._io.table import Dialect, Table
from ad_table._io.writing import Writer, check_fits


@dataclass(frozen=True)
class SideTable:
    """``name`` is also that of its sheet in a workbook."""

    name: str
    columns: list[str]

    def check(self, path: Place, source: Listing) -> None:
        header = re.compile(r"\W+".join(self.columns).encode())
        check_file(
            path, source, FileKind(f"table of {self.name}", TABLE_ENDINGS, header, self.name)
        )
        check_not_reviewed(path)

    def write(
        self,
        frames: Iterable[pl.DataFrame],
        path: Place,
        source: Listing,
        like: Dialect,
        decimal: str,
    ) -> None:
        """Text files get the input's separator and decimal mark."""
        self.check(path, source)
        output, dialect = (
            Output(path, False, None, False),
            Dialect(like.separator, like.byte_order_mark),
        )
        if output.ending == ".xlsx":
            frames = [whole := pl.concat(frames)]
            check_fits(output, Table(whole, self.columns), whole.height)
        tables = (Table(frame, self.columns, dialect) for frame in frames)
        with writing_to(path) as file:
            Writer(output.ending, decimal, sheet=self.name).write(tables, file)


FINDINGS = SideTable(
    "findings", ["row", "column", "kind", "value", "expected", "score", "flagged", "message"]
)
EVENTS = SideTable(
    "events",
    [
        *("group", "start", "end", "peak_time", "column", "kind", "value", "expected", "low"),
        *("high", "before", "after", "score", "rows", "reason"),
    ],
)
