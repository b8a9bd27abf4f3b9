"""The distribution of the scores, and how fast their order finds the true anomalies."""

import math

import numpy as np

from ad_cli.report.plots import Axis, Label, Mark, Plot, box, dots, line, powers_of_ten
from ad_cli.report.plots import short_number as short
from ad_cli.report.sampling import spread_rows
from ad_cli.summary import format_score
from ad_table import Grade, Result, counted

_BINS = 40
_AXIS_ROWS = 20_000


def distribution(result: Result) -> Plot:
    """A histogram with the threshold on an edge, so that a bar is all flagged or all not."""
    threshold = result.threshold
    _, sample = spread_rows(result, lambda batch: batch.judged, _AXIS_ROWS)
    ends = [(batch.scores.min(), batch.scores.max()) for batch in result.batches()]
    axis = Axis.for_scores(np.r_[sample, np.min(ends), np.max(ends)], threshold)
    has_cut = math.isfinite(threshold)
    cut = float(axis.place(threshold)) if has_cut else 1.0
    first, counts = -_BINS - 1, np.zeros(2 * _BINS + 3, dtype=np.int64)
    for batch in result.batches():
        scores = batch.scores[batch.judged]
        # Bin 1 is the first above the threshold.
        bins = np.ceil((axis.place(scores) - cut) * _BINS).astype(int)
        bins = np.where(scores > threshold, np.maximum(bins, 1), np.minimum(bins, 0))
        counts += np.bincount(bins - first, minlength=len(counts))
    tallest = int(counts.max())

    def across(place: float) -> float:  # the end bins overhang the axis by up to a bin
        return (place * _BINS + 1) / (_BINS + 2)

    def up(count: float) -> float:  # logarithmic, or the few flagged rows would not show
        return math.log(2 * count) / math.log(2.2 * tallest)

    marks = []
    for number, count in enumerate(counts.tolist(), start=first):
        left, right = cut + (number - 1) / _BINS, cut + number / _BINS
        if count:
            low, high = (format_score(axis.value(min(max(end, 0), 1))) for end in (left, right))
            shape = box(across(left) + 0.002, across(right) - 0.002, up(count))
            tip = f"{counted(count, 'row')} from {low} to {high}"
            marks.append(Mark(shape, "bar flagged" if number > 0 else "bar", tip))
    if has_cut:
        marks.append(Mark(line([across(cut)] * 2, [0, 1]), "threshold"))
    return Plot(
        "Number of rows by anomaly score",
        marks,
        [Label(across(label.at), label.text) for label in axis.labels()],
        [Label(up(count), short(count)) for count in powers_of_ten(tallest)],
        [Label(across(cut), f"threshold {format_score(threshold)}")] if has_cut else [],
    )


def gains(grade: Grade) -> Plot:
    """The share of the anomalies among the top rows, against the number of those rows."""
    rows, flagged, (checked, found) = grade.rows, grade.flagged, grade.gains
    across = np.log(checked) / math.log(rows)
    marks = [
        Mark(line(across, checked / rows), "chance"),
        Mark(line(across, found / grade.anomalies), "curve"),
    ]
    if flagged:
        share = grade.caught / grade.anomalies
        tip = f"{counted(flagged, 'flagged row')}: {share:.0%} of the anomalies"
        marks.append(Mark(dots([math.log(flagged, rows)], [share]), "dot flagged large", tip))
    return Plot(
        "Share of the anomalies found, by the number of top rows checked",
        marks,
        [Label(math.log(count, rows), short(count)) for count in powers_of_ten(rows)],
        [Label(share, f"{share:.0%}") for share in (0, 0.5, 1)],
    )
