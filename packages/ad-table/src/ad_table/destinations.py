"""The files that a job writes. All are checked before any work is spent."""

import os
from dataclasses import dataclass
from pathlib import Path

from ad_core import report_progress
from ad_table.errors import InputError
from ad_table.files.pages import check_page
from ad_table.files.writing import check_destination, check_fits
from ad_table.result import Result
from ad_table.table import Table

FileName = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Destinations:
    output: Path | None
    model: Path | None
    report: Path | None

    @classmethod
    def checked(
        cls,
        output: FileName,
        model: FileName,
        report: FileName,
        source: Path | None,
        loaded_model: Path | None = None,
    ) -> "Destinations":
        paths = [None if n is None else Path(n).expanduser() for n in (output, model, report)]
        chosen = cls(*paths)
        if chosen.output:
            check_destination(chosen.output, source)
        if chosen.model:
            check_destination(chosen.model, source, None)
        if chosen.report:
            check_page(chosen.report, source)
        taken = [path.resolve() for path in (*paths, loaded_model) if path]
        for path in paths:
            if path and taken.count(path.resolve()) > 1:
                raise InputError(f"{path} is named for two purposes; give each file its own name")
        return chosen

    def check_fit(self, table: Table) -> None:
        if self.output:
            check_fits(self.output, table)

    def write(self, result: Result) -> None:
        if self.output:
            report_progress("writing", 0, 1)
            result.write(self.output)
        if self.report:
            result.write_report(self.report)
        if self.model:
            report_progress("saving the model", 0, 1)
            result.save(self.model)
