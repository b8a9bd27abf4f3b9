"""The columns that are set aside before any is looked at, and the account of all of them."""

from collections.abc import Iterable

from ad_table.columns.labels import Labels
from ad_table.columns.survey import ColumnUse, Survey
from ad_table.errors import InputError
from ad_table.result import VERDICT_COLUMNS, names_to_free
from ad_table.table import Table
from ad_table.wording import counted, listed, quoted


def find_all(table: Table, names: str | Iterable[str], option: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    return [column for name in names for column in table.find(str(name), option)]


def reserve(
    table: Table, ignored: list[str], known: Labels | None, truth: Labels | None
) -> dict[str, ColumnUse]:
    """The columns that must not become features, whatever they hold."""
    names = table.frame.columns
    earlier = [name for name in names if name.replace("input_", "") in VERDICT_COLUMNS]
    if not set(VERDICT_COLUMNS) <= set(earlier):
        earlier = []
    groups = [
        (earlier, "other", "results of an earlier run"),
        (ignored, "ignored", "--ignore"),
        (truth.columns if truth else [], "truth", "--truth"),
        (known.columns if known else [], "known", "--known"),
    ]
    return {name: ColumnUse(name, role, why) for group, role, why in groups for name in group}


def check_some_column_is_used(survey: Survey) -> None:
    if survey.features:
        return
    by_reason: dict[str, list[str]] = {}
    for column in survey.uses:
        by_reason.setdefault(column.why, []).append(column.name)
    account = "; ".join(f"{listed(names, 3)}: {why}" for why, names in by_reason.items())
    fix = "--separator" if len(survey.uses) == 1 else "--header-line"
    raise InputError(
        f"there is no number column to judge the rows by ({account}); "
        f"--use COL overrules that, and {fix} changes how a file is read"
    )


def column_notes(table: Table, survey: Survey) -> list[str]:
    notes = []
    for name, rows in survey.strays.items():
        first = quoted(str(table.frame.get_column(name)[int(rows[0])]))
        notes.append(
            f"column {quoted(name)} has {counted(len(rows), 'cell')} with no usable number, "
            f"first {first} in row {rows[0] + 1:,}; such cells count as gaps"
        )
    return notes + [
        f"the input's column {quoted(old)} is called {quoted(new)} in the output"
        for old, new in names_to_free(table).items()
    ]
