"""The files that a job writes. All are checked before any work is spent."""

import os
from dataclasses import dataclass
from pathlib import Path

from ad_core import report_progress
from ad_table.batched.dataset import Dataset
from ad_table.errors import InputError
from ad_table.files.atomic import together
from ad_table.files.listing import Listing
from ad_table.files.pages import check_page
from ad_table.files.places import Output, check_destination
from ad_table.files.writing import check_fits
from ad_table.result import Result
from ad_table.table import Table

FileName = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Destinations:
    output: Output | None
    model: Path | None
    report: Path | None

    @classmethod
    def checked(
        cls,
        source: Listing,
        output: FileName,
        top: int | None,
        flagged_only: bool,
        report: FileName,
        model: FileName = None,
        loaded_model: Path | None = None,
    ) -> "Destinations":
        if output is None and (top is not None or flagged_only):
            option = "--flagged-only" if flagged_only else "--top"
            raise InputError(f"{option} chooses the rows to write; say where with -o")
        rows = None if output is None else Output.checked(output, source, top, flagged_only)
        chosen = cls(rows, *(None if n is None else Path(n).expanduser() for n in (model, report)))
        if chosen.model:
            check_destination(chosen.model, source, None)
        if chosen.report:
            check_page(chosen.report, source)
        paths = [path for path in (rows and rows.path, chosen.model, chosen.report) if path]
        taken = [path.resolve() for path in (*paths, loaded_model) if path]
        for path in paths:
            if sum(other.is_relative_to(path.resolve()) for other in taken) > 1:
                raise InputError(f"{path} is named for two purposes; give each file its own name")
        return chosen

    def check_fit(self, source: Table | Dataset) -> None:
        if isinstance(source, Table):
            like, rows = source, source.frame.height
        else:
            like, rows = source.like, source.rows
        if self.output:  # how many will be flagged is not yet known
            most = 0 if self.output.flagged_only else min(rows, self.output.top or rows)
            check_fits(self.output, like, most)

    def write(self, result: Result) -> None:
        """If one of them fails, none is replaced."""
        try:
            with together():
                self._write_each(result)
        except OSError as error:
            raise InputError(
                f"cannot write {error.filename2 or error.filename}: {error.strerror}"
            ) from error

    def _write_each(self, result: Result) -> None:
        if rows := self.output:
            report_progress("writing", 0, 1)
            name = f"{rows.path}{os.sep * rows.is_folder}"
            result.write(name, top=rows.top, flagged_only=rows.flagged_only)
        if self.report:
            result.write_report(self.report)
        if self.model:
            report_progress("saving the model", 0, 1)
            result.save(self.model)
