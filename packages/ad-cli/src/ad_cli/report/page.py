"""Gather the parts of the report and fill the template."""

import base64
import hashlib
import json
from collections import Counter
from dataclasses import astuple, dataclass
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import polars as pl
from markupsafe import Markup, escape

from ad_cli.report import listings, rows_to_review, score_charts, timelines, verdicts
from ad_cli.report.listings import cut, share_of
from ad_cli.summary import format_score, headline, sample_remark
from ad_core import progress_to
from ad_table import Result, Timeline, counted

_MOST_BYTES = 4_500_000
_MOST_HALVINGS = 9
_LONGEST_TEXT = 400
_MOST_SHARES = 8
_MOST_NOTES = 50
_IS_DRIFT = pl.col("kind") == "drift"


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    detail: str
    style: str = ""


def render(result: Result) -> str:
    """The report on ``result``, as a page of under 5 MB."""
    with progress_to(None):
        shares = _importance(result)
        names = [name for name, _ in shares]
        series = timelines.outline(result)
        parts = _summary(result, series, shares) | _charts(result, series, names)
    # Every part is capped, so only rows full of long, escaped text make a page too large.
    for halvings in range(_MOST_HALVINGS + 1):
        page = _fill(parts | _listings(result, series is None, names, 0.5**halvings))
        if len(page.encode()) <= _MOST_BYTES:
            break
    return page


def _listings(result: Result, is_table: bool, names: list[str], room: float) -> dict[str, Any]:
    """A series has events in place of problems, and takes no verdicts."""
    problems = result.problems if is_table else result.problems.filter(_IS_DRIFT)
    selection = rows_to_review.select(result, problems, room)
    top = rows_to_review.row_listing(result, selection, names)
    listing = rows_to_review.problem_listing(result, selection, problems.height)
    if not is_table:
        return {"top": top, "problems": listing, "review": None}
    top = verdicts.of_rows(top, result, selection)
    listing = listing and verdicts.of_problems(listing, selection)
    # The browser keeps the marks under this key, so they return to no page but this one.
    marked = [row.verdict for each in (top, listing) if each for row in each.rows]
    key = hashlib.sha256(json.dumps(marked).encode()).hexdigest()[:32]
    return {"top": top, "problems": listing, "review": {"key": key, "header": verdicts.HEADER}}


def _importance(result: Result) -> list[tuple[str, float]]:
    """Each column's share of all flagged findings, or without any, of the top rows' scores."""
    weights: Counter[str | None] = Counter()
    for column, count in result.problems.filter(~_IS_DRIFT).select("column", "rows").iter_rows():
        weights[column] += count
    if not weights:
        top = np.array([suspect.row - 1 for suspect in result.suspects], dtype=int)
        weights.update({name: part.sum() for name, part in result.parts(top).items()})
    total = weights.total()
    return [(name, weight / total) for name, weight in weights.most_common() if name and weight > 0]


def _summary(
    result: Result, series: Timeline | None, shares: list[tuple[str, float]]
) -> dict[str, Any]:
    rows, judged, known, flagged = astuple(result.counts)
    used = sum(use.used for use in result.columns)

    beside = f"beside the {known:,} known" if known else f"{share_of(flagged / rows)} of the rows"
    figures = [
        Figure(
            "Rows", f"{rows:,}", f"{rows - judged:,} not judged" if judged < rows else "all judged"
        ),
        Figure("Flagged", f"{flagged:,}", beside, "alert" if flagged else ""),
    ]
    if series is not None:
        figures.append(
            Figure("Events", f"{len(series.events):,}", "runs of flagged rows, and outages")
        )
    if grade := result.grade:
        alarms = counted(grade.flagged - grade.caught, "false alarm")
        figures.append(
            Figure("Anomalies caught", f"{grade.caught:,} of {grade.anomalies:,}", alarms)
        )
    left_out = f"{len(result.columns) - used:,} left out"
    figures.append(Figure("Columns used", f"{used:,}", left_out))
    figures.append(
        Figure("Detector", result.detector_name, f"threshold {format_score(result.threshold)}")
    )

    sample = f" {sample_remark(result.sampled)}" if result.sampled else ""
    changes = result.problems.filter(_IS_DRIFT).height
    drift = f" The file differs from training in {counted(changes, 'way')}." if changes else ""
    notes = result.notes[:_MOST_NOTES]
    if len(result.notes) > _MOST_NOTES:
        notes.append(f"and {len(result.notes) - _MOST_NOTES:,} more")
    return {
        "result": result,
        "lede": _lede(result, flagged, shares) + drift + sample,
        "figures": figures,
        "importance_caption": "Each column's share of "
        + ("the findings in all flagged rows." if flagged else "the scores of the top rows."),
        "importance": shares[:_MOST_SHARES],
        "groups": listings.group_listing(result),
        "uses": listings.use_listing(result.columns),
        "notes": notes,
        "headline": headline(result),
    }


def _lede(result: Result, flagged: int, shares: list[tuple[str, float]]) -> str:
    rows = counted(result.counts.rows, "row")
    within = f" for their {cut(' and '.join(result.by), 80)}" if result.by else ""
    if not flagged:
        return f"None of the {rows} is flagged{' beside the known' if result.counts.known else ''}."
    lede = f"{flagged:,} of {rows} {'is' if flagged == 1 else 'are'} flagged as unusual{within}"
    used = sum(use.used for use in result.columns)
    # Columns are named only where one or two account for most of it.
    for count in (1, 2):
        if count < used and sum(share for _, share in shares[:count]) > 2 / 3:
            names = " and ".join(cut(name, 40) for name, _ in shares[:count])
            return f"{lede}, mostly because of {names}."
    return f"{lede}."


def _charts(result: Result, series: Timeline | None, importance: list[str]) -> dict[str, Any]:
    charts: dict[str, Any] = {"distribution": score_charts.distribution(result)}
    charts |= dict.fromkeys(("timelines", "close_ups", "events"), ())
    if result.grade is not None:
        charts["gains"] = score_charts.gains(result.grade)
    if series is not None:
        charts["timelines"] = timelines.panels(result, series, importance)
        charts["close_ups"] = timelines.close_ups(series)
        charts["events"] = timelines.event_listing(series)
    return charts


def _fill(parts: dict[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ad_cli.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        # Whatever a template prints is escaped and of bounded length, unless it is our own markup.
        finalize=lambda value: cut(value, _LONGEST_TEXT) if type(value) is str else value,
    )
    templates.filters["cut"] = cut
    # For text that must come back exactly: an attribute alone would change its line ends.
    templates.filters["exact"] = lambda text: escape(json.dumps(text))
    templates.globals.update(counted=counted, share_of=share_of, percent="{:.2%}".format)
    assets = files("ad_cli.report") / "assets"
    script = "".join((assets / name).read_text("utf-8") for name in ("page.js", "review.js"))
    return templates.get_template("page.html").render(
        parts,
        version=version("ad-cli"),
        style=Markup((assets / "page.css").read_text("utf-8")),
        script=Markup(script),
        # The page's policy lets this one script run, and nothing be fetched.
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
