"""A result as the terminal shows it: its problems, top rows or events, columns and grade."""

from collections.abc import Mapping
from typing import Any

from ad_cli.terminal import Page, tell
from ad_table import ColumnUse, Grade, Result, Suspect, counted

_MOST_NAMES = 30
_LISTED = 10
_LISTED_PROBLEMS = 12
_LONGEST_ID = 16
_HEADINGS = {
    "time": "time",
    "group": "within",
    "number": "numbers",
    "category": "categories",
    "boolean": "yes or no",
    "date": "dates",
    "vector": "vectors",
}


def show_job(result: Result, options: Mapping[str, Any]) -> None:
    """The notes, the result, and the files that the ``options`` had written."""
    count = listed_count(options)
    suspects = [] if result.events else result.top(count)
    problems = [] if result.events else problems_of(result)
    tell_notes(result)
    page = Page()
    page.line(headline(result), bold=True)
    if result.sampled:
        page.line(sample_remark(result.sampled))
    if result.events:
        _show_events(page, result, count)
    else:
        _show_problems(page, problems)
        _show_suspects(page, result, suspects)
    sees_some = any(use.used and use.role != "vector" for use in result.columns)
    if sees_some and (how := getattr(result.detector, "summary_", None)):
        page.line(f"{result.detector_name} {how}")
    page.line()
    show_columns(page, result.columns, result.counts.rows)
    if result.grade is not None:
        page.line()
        _show_grade(page, result.grade, result.counts.known)
    written = [
        options[name]
        for name in ("output", "findings", "events", "report", "save")
        if name in options
    ]
    for path in written:
        tell("wrote", "standard output" if path == "-" else path)
    if not written:
        tell("hint", "add -o scored.csv to keep every row's score and reason")


def listed_count(options: Mapping[str, Any]) -> int:
    """With -o, --top is for the file."""
    return _LISTED if "output" in options else int(options.get("top", _LISTED))


def tell_notes(result: Result) -> None:
    for note in result.notes:
        tell("note", note)


def show_columns(page: Page, columns: list[ColumnUse], rows: int) -> None:
    used = sum(column.used for column in columns)
    page.line(
        f"{counted(rows, 'row')}, {used:,} of {counted(len(columns), 'column')} used", bold=True
    )
    lines = []
    for role, heading in _HEADINGS.items():
        if names := [_with_details(column) for column in columns if column.role == role]:
            lines.append((f"  {heading}", _names(names)))
    left_out: dict[str, list[str]] = {}
    for column in columns:
        if not column.used:
            left_out.setdefault(column.why, []).append(column.name)
    lines += [("  left out", f"{_names(names)} ({why})") for why, names in left_out.items()]
    page.table(lines, "<<")


def _with_details(column: ColumnUse) -> str:
    details = [] if column.role == "time" or not column.why else [column.why]
    if gaps := column.gaps + column.strays:
        details.append(counted(gaps, "gap"))
    return f"{column.name} ({', '.join(details)})" if details else column.name


def _names(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + rest


def headline(result: Result) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in result.settings.items())
    detector = f"{result.detector_name} ({settings})" if settings else result.detector_name
    flagged, known = result.counts.flagged, result.counts.known
    part = flagged / max(result.counts.rows - known, 1)
    share = f"({part:.1%})" if part >= 0.001 or not flagged else "(under 0.1%)"
    if known:
        suspects = counted(flagged, "new suspect")
        return f"{detector} flagged {suspects} {share} beside the {known:,} known"
    events = f" in {counted(len(result.events), 'event')}" if result.events else ""
    return f"{detector} flagged {counted(flagged, 'row')} {share}{events}"


def sample_remark(rows: int) -> str:
    return f"The detector learned from a sample of {counted(rows, 'row')}, then scored every row."


def _show_events(page: Page, result: Result, count: int) -> None:
    """The times get the width, so the rest of an event goes on a line below them."""
    rows, several_channels = [], sum(column.role == "number" for column in result.columns) > 1
    for rank, event in enumerate(result.events[:count], start=1):
        when = f"{event.start} to {event.end}" if event.start != event.end else event.start
        group = "" if event.group is None else f"{event.group or '(no group)'}: "
        peak = f"peak at {event.peak_time}: " if event.rows > 1 else ""
        span = group + when + (f", in {', '.join(event.channels)}" if several_channels else "")
        rows.append([str(rank), format_score(event.score), f"{event.rows:,}", event.kind, span])
        rows.append(["", "", "", "", peak + event.reason])
    page.table(rows, ">>><<", ["rank", "score", "rows", "kind", "event"])
    cut = format_score(result.threshold)
    page.line(f"An event is a run of rows that score above {cut}, or a time without data")


def problems_of(result: Result) -> list[list[dict[str, Any]]]:
    """The examples of each problem, the most serious first."""
    each = result.examples.partition_by("kind", "column", maintain_order=True)
    return [examples.to_dicts() for examples in each]


def _show_problems(page: Page, problems: list[list[dict[str, Any]]]) -> None:
    if not problems:
        return
    # Drift comes first, and in a wide table it would crowd out the rest.
    drifted = sum(first["kind"] == "drift" for first, *_ in problems)
    room = max(_LISTED_PROBLEMS - (len(problems) - drifted), _LISTED_PROBLEMS // 2)
    listed = [*problems[: min(drifted, room)], *problems[drifted:]]
    rows = [
        [
            f"{first['rows']:,}",
            first["kind"],
            _cut(first["column"] or "whole row"),
            (f"row {first['row']}: " if first["row"] else "") + first["message"],
        ]
        for first, *_ in listed[:_LISTED_PROBLEMS]
    ]
    page.line()
    page.table(rows, "><<<", ["rows", "problem", "column", "example"])
    if len(problems) > len(rows):
        more = counted(len(problems) - len(rows), "more problem")
        page.line(f"and {more}; --report and --json have them all")
    page.line()


def _show_suspects(page: Page, result: Result, suspects: list[Suspect]) -> None:
    has_id = result.id_column is not None
    rows = [
        [
            str(suspect.rank),
            str(suspect.row),
            *([_cut(suspect.id or "")] if has_id else []),
            format_score(suspect.score) + ("*" if suspect.flagged else " "),
            suspect.reason,
        ]
        for suspect in suspects
    ]
    header = [
        "rank",
        "row",
        *([_cut(result.id_column or "")] if has_id else []),
        "score ",
        "reason",
    ]
    page.table(rows, ">><><" if has_id else ">>><", header)
    page.line(f"* flagged: the score is above {format_score(result.threshold)}")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_ID else f"{text[:7]}..{text[-7:]}"


def format_score(score: float) -> str:
    return f"{score:.0f}" if 100 <= abs(score) < 1e6 else f"{score:#.3g}"


def _show_grade(page: Page, grade: Grade, known: int) -> None:
    without = f", without the {known:,} known" if known else ""
    page.line(f"Grade on {counted(grade.rows, 'labelled row')}{without}", bold=True)
    chance = grade.anomalies / grade.rows
    lines = [
        ("  AUROC", f"{grade.auroc:.3f} (chance 0.500)"),
        ("  average precision", f"{grade.average_precision:.3f} (chance {chance:.3f})"),
        ("  anomalies flagged", f"{grade.caught:,} of {grade.anomalies:,}"),
        ("  false alarms", f"{grade.flagged - grade.caught:,} of {counted(grade.flagged, 'flag')}"),
    ]
    page.table(lines, "<<")
