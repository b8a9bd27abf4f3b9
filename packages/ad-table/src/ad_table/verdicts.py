"""From scores to the four result columns and the list of top rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table.columns.survey import Survey
from ad_table.model import Model
from ad_table.reasons import explain_rows, stray_reasons
from ad_table.result import VERDICT_COLUMNS, Suspect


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
    ranking: Ranking,
    top_rows: np.ndarray,
    skipped: dict[str, np.ndarray],
    model: Model,
    survey: Survey,
    frame: pl.DataFrame,
) -> pl.DataFrame:
    """Only the flagged and top rows are explained: an explanation can cost many scorings."""
    explained = np.union1d(np.flatnonzero(ranking.flags), top_rows)
    texts = dict(
        zip(explained.tolist(), explain_rows(model, survey.values, explained), strict=True)
    )
    for reason, rows in skipped.items():
        texts |= dict.fromkeys(rows.tolist(), reason)
    for row, remarks in stray_reasons(frame, survey.strays).items():
        texts[row] = "; ".join([texts[row], *remarks] if row in texts else remarks)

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
