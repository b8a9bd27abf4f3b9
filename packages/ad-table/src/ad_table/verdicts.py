"""From scores and reasons to the four result columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table.columns.labels import Labels
from ad_table.columns.survey import Strays
from ad_table.files.places import Output
from ad_table.table import Table
from ad_table.wording import quoted

VERDICT_COLUMNS = ("anomaly_score", "anomaly_rank", "is_anomaly", "reason")


@dataclass(frozen=True)
class Standing:
    """Where a run of rows stands in the whole input. It begins at the input's row ``start``.

    A row that is not judged has the lowest score, and ranks after all that are.
    """

    start: int
    scores: np.ndarray
    ranks: np.ndarray
    flags: np.ndarray
    judged: np.ndarray
    known: np.ndarray
    truth: Labels | None

    def explained(self, last_rank: int) -> np.ndarray:
        """An explanation can cost many scorings, so only the top and the flagged rows get one."""
        mask: np.ndarray = self.judged & (self.flags | (self.ranks <= last_rank))
        return mask

    def chosen_for(self, output: Output | None) -> np.ndarray:
        chosen = np.ones_like(self.flags)
        if output and output.top:
            chosen &= self.ranks <= output.top
        if output and output.flagged_only:
            chosen &= self.flags
        return chosen


def from_the_top(scores: np.ndarray) -> np.ndarray:
    """The rows by falling score; of two that tie, the earlier first."""
    order = np.argsort(-scores)  # several times as fast as a stable sort
    ordered = scores[order]
    tied = ordered[1:] == ordered[:-1]
    if tied.any():
        runs = np.r_[0, np.cumsum(~tied)]
        order = np.sort(runs * len(order) + order) % len(order)
    return order


def with_remarks(
    texts: Mapping[int, str],
    frame: pl.DataFrame,
    strays: Mapping[str, Strays],
    wanted: np.ndarray,
) -> dict[int, str]:
    """``texts`` has reasons by row. A stray cell is certainly wrong, so it is named before them."""
    texts = dict(texts)
    for name, stray in reversed(list(strays.items())):
        rows = stray.rows[wanted[stray.rows]]
        for row, cell in zip(rows.tolist(), frame[name].gather(rows), strict=True):
            remarks = [f"{name} {quoted(str(cell))} is not a usable {stray.noun}", texts.get(row)]
            if texts.get(row, "").startswith("not judged"):
                remarks.reverse()
            texts[row] = "; ".join(filter(None, remarks))
    return texts


def build_verdicts(standing: Standing, texts: Mapping[int, str]) -> pl.DataFrame:
    reasons = pl.repeat(None, len(standing.scores), dtype=pl.String, eager=True)
    if texts:
        reasons = reasons.scatter(list(texts), list(texts.values()))
    columns = (standing.scores, standing.ranks, standing.flags, reasons)
    return pl.DataFrame(dict(zip(VERDICT_COLUMNS, columns, strict=True)))


def with_verdicts(table: Table, verdicts: pl.DataFrame, chosen: np.ndarray | None = None) -> Table:
    """The rows as they are written."""
    renamed = names_to_free(table)
    header = [
        renamed.get(name, given)
        for name, given in zip(table.frame.columns, table.header, strict=True)
    ]
    frame = table.frame.rename(renamed).hstack(verdicts)
    if chosen is not None and not chosen.all():
        frame = frame.filter(chosen)
    return Table(frame, [*header, *VERDICT_COLUMNS], table.dialect)


def names_to_free(table: Table) -> dict[str, str]:
    """New names for the input columns that are called like ours."""
    renamed = {}
    for name, given in zip(table.frame.columns, table.header, strict=True):
        if given.strip() in VERDICT_COLUMNS:
            new = f"input_{name}"
            while new in table.frame.columns:
                new = f"input_{new}"
            renamed[name] = new
    return renamed
