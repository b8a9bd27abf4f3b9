"""From scores and reasons to the four result columns and the list of top rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table.columns.survey import Strays
from ad_table.table import Table
from ad_table.wording import quoted

VERDICT_COLUMNS = ("anomaly_score", "anomaly_rank", "is_anomaly", "reason")


@dataclass(frozen=True)
class Suspect:
    """One of the top rows. ``row`` counts the data rows from 1; ``id`` is as given."""

    rank: int
    row: int
    id: str | None
    score: float
    flagged: bool
    reason: str


@dataclass(frozen=True)
class Ranking:
    """Every row's score and flag, and the positions of the judged rows from the highest down."""

    scores: np.ndarray
    flags: np.ndarray
    ranks: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, judged_scores: np.ndarray, judged: np.ndarray, threshold: float) -> "Ranking":
        scores = np.full(len(judged), -np.inf)
        scores[judged] = judged_scores
        flags = scores > threshold
        order = pl.Series(-scores).to_frame("s").with_row_index().sort("s", maintain_order=True)
        positions = order.get_column("index").to_numpy()
        ranks = np.empty(len(scores), dtype=np.int64)
        ranks[positions] = np.arange(1, len(scores) + 1)
        scores[~judged] = judged_scores.min()
        return cls(scores, flags, ranks, positions[: len(judged_scores)])


def build_verdicts(
    ranking: Ranking, texts: dict[int, str], frame: pl.DataFrame, strays: dict[str, Strays]
) -> pl.DataFrame:
    """``texts`` has reasons by row. A stray cell is certainly wrong, so it is named before them."""
    texts = dict(texts)
    for name, stray in reversed(strays.items()):
        for row, cell in zip(stray.rows.tolist(), frame[name].gather(stray.rows), strict=True):
            remarks = [f"{name} {quoted(str(cell))} is not a usable {stray.noun}", texts.get(row)]
            if texts.get(row, "").startswith("not judged"):
                remarks.reverse()
            texts[row] = "; ".join(filter(None, remarks))

    reasons = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    if texts:
        reasons = reasons.scatter(list(texts), list(texts.values()))
    columns = (ranking.scores, ranking.ranks, ranking.flags, reasons)
    return pl.DataFrame(dict(zip(VERDICT_COLUMNS, columns, strict=True)))


def list_suspects(verdicts: pl.DataFrame, rows: np.ndarray, ids: pl.Series | None) -> list[Suspect]:
    suspects = []
    for row in rows.tolist():
        score, rank, flagged, reason = verdicts.row(row)
        label = None if ids is None or ids[row] is None else str(ids[row])
        suspects.append(Suspect(rank, row + 1, label, score, flagged, reason))
    return suspects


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
