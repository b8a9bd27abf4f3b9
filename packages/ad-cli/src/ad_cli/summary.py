"""A result as the terminal shows it: the columns, the top rows, the grade."""

from ad_cli.terminal import Page
from ad_table import ColumnUse, Grade, Result, counted

_MOST_NAMES = 30
_LONGEST_ID = 16


def show_result(page: Page, result: Result) -> None:
    used = [column for column in result.columns if column.used]
    page.line(
        f"{counted(len(result.scores), 'row')}, {len(used):,} of "
        f"{counted(len(result.columns), 'column')} used",
        bold=True,
    )
    page.table(_column_lines(result.columns), "<<")
    page.line()
    page.line(_headline(result), bold=True)
    _show_suspects(page, result)
    if result.grade is not None:
        page.line()
        _show_grade(page, result.grade, int(result.known.sum()))


def _column_lines(columns: list[ColumnUse]) -> list[tuple[str, str]]:
    left_out: dict[str, list[str]] = {}
    for column in columns:
        if not column.used:
            left_out.setdefault(column.why, []).append(column.name)
    lines = [("  used", _names([_with_gaps(column) for column in columns if column.used]))]
    return lines + [("  left out", f"{_names(names)} ({why})") for why, names in left_out.items()]


def _with_gaps(column: ColumnUse) -> str:
    gaps = column.gaps + column.strays
    return f"{column.name} ({counted(gaps, 'gap')})" if gaps else column.name


def _names(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + rest


def _headline(result: Result) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in result.settings.items())
    detector = f"{result.detector_name} ({settings})" if settings else result.detector_name
    flags = result.flags[~result.known]
    share = f"({flags.mean():.1%})" if flags.mean() >= 0.001 or not flags.any() else "(under 0.1%)"
    if result.known.any():
        return (
            f"{detector} flagged {counted(int(flags.sum()), 'new suspect')} {share} "
            f"beside the {int(result.known.sum()):,} known"
        )
    return f"{detector} flagged {counted(int(flags.sum()), 'row')} {share}"


def _show_suspects(page: Page, result: Result) -> None:
    has_id = result.id_column is not None
    rows = [
        [
            str(suspect.rank),
            str(suspect.row),
            *([_cut(suspect.id or "")] if has_id else []),
            _score(suspect.score) + ("*" if suspect.flagged else " "),
            suspect.reason,
        ]
        for suspect in result.suspects
    ]
    header = [
        "rank",
        "row",
        *([_cut(result.id_column or "")] if has_id else []),
        "score ",
        "reason",
    ]
    page.table(rows, ">><><" if has_id else ">>><", header)
    page.line(f"* flagged: the score is above {_score(result.threshold)}")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_ID else f"{text[:7]}..{text[-7:]}"


def _score(score: float) -> str:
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
