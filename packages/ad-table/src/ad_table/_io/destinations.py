"""The files that a job writes. All are checked before any work is spent."""

import os
from dataclasses import dataclass

from ad_table._errors import InputError
from ad_table._io.listing import Listing
from ad_table._io.output_paths import MODEL, Output, check_file
from ad_table._io.places import Place, is_within, place_of
from ad_table._io.report_file import check_page
from ad_table._io.side_tables import EVENTS, FINDINGS
from ad_table._io.table import Table
from ad_table._io.writing import check_fits

FileName = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Destinations:
    output: Output | None
    model: Place | None
    report: Place | None
    findings: Place | None
    events: Place | None

    @classmethod
    def checked(
        cls,
        source: Listing,
        output: FileName,
        top: int | None,
        flagged_only: bool,
        report: FileName,
        findings: FileName,
        events: FileName,
        model: FileName = None,
        loaded_model: Place | None = None,
    ) -> "Destinations":
        if output is None and (top is not None or flagged_only):
            option = "--flagged-only" if flagged_only else "--top"
            raise InputError(f"{option} chooses the rows to write; say where with -o")
        rows = None if output is None else Output.checked(output, source, top, flagged_only)
        names = model, report, findings, events
        files = [None if name is None else place_of(name) for name in names]
        chosen = cls(rows, *files)
        if chosen.model:
            check_file(chosen.model, source, MODEL)
        if chosen.report:
            check_page(chosen.report, source)
        if chosen.findings:
            FINDINGS.check(chosen.findings, source)
        if chosen.events:
            EVENTS.check(chosen.events, source)
        paths = [path for path in (rows and rows.path, *files) if path]
        if loaded_model and chosen.model and chosen.model.resolve() == loaded_model.resolve():
            loaded_model = None  # it is brought up to date
        taken = [path for path in (*paths, loaded_model) if path]
        for path in paths:
            if sum(is_within(other, path) for other in taken) > 1:
                raise InputError(f"{path} is named for two purposes; give each file its own name")
        return chosen

    def check_kind(self, is_series: bool) -> None:
        if self.events and not is_series:
            raise InputError(
                "--events is for time series, which need --time; a table has --findings"
            )

    def check_fit(self, like: Table, rows: int) -> None:
        if self.output:  # how many will be flagged is not yet known
            most = 0 if self.output.flagged_only else min(rows, self.output.top or rows)
            check_fits(self.output, like, most)
