"""The columns that the options name."""

from collections.abc import Iterable

from ad_table._errors import InputError
from ad_table._io.result_columns import RESULT_COLUMNS
from ad_table._io.table import Table
from ad_table._schema.kinds import KINDS
from ad_table._schema.labels import LabelColumn, split_spec
from ad_table._schema.survey import ColumnUse, Survey
from ad_table._wording import listed, quoted

#: One column's name, or several.
Names = str | Iterable[str] | None


def each_name(names: Names) -> list[str]:
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in names] if several else [str(names)]


def find_all(table: Table, names: Names, option: str) -> list[str]:
    found = [column for name in each_name(names) for column in table.find(name, option)]
    return list(dict.fromkeys(found))


def wanted_kinds(table: Table, specs: Names) -> dict[str, str]:
    """Read each ``COL[=KIND]`` of --use."""
    wanted: dict[str, str] = {}
    for spec in each_name(specs):
        name, kind = split_spec(table, spec)
        columns = table.find(name, "--use")
        if kind is not None and kind.strip().lower() not in KINDS:
            raise InputError(f"--use {name}=KIND takes {', '.join(KINDS)}; not {quoted(kind)}")
        wanted |= dict.fromkeys(columns, (kind or "any").strip().lower())
    return wanted


def reserve(
    table: Table, named: dict[str, list[str]], known: LabelColumn | None, truth: LabelColumn | None
) -> dict[str, ColumnUse]:
    """The columns that must not become features, whatever they hold.

    ``named`` has the columns of "--ignore", "--id", "--by" and "--time". A later one wins.
    """
    names = table.frame.columns
    earlier = [name for name in names if name.replace("input_", "") in RESULT_COLUMNS]
    if not set(RESULT_COLUMNS) <= set(earlier):
        earlier = []
    labels = {"--truth": truth.columns if truth else [], "--known": known.columns if known else []}
    for option, columns in labels.items():
        for other in ("--by", "--time"):
            if shared := [name for name in columns if name in named.get(other, ())]:
                raise InputError(f"column {quoted(shared[0])} cannot serve {option} and {other}")
    roles = {"--ignore": "ignored", "--by": "group"}
    reserved = {name: ColumnUse(name, "other", "results of an earlier run") for name in earlier}
    for option, columns in (named | labels).items():
        reserved |= {
            name: ColumnUse(name, roles.get(option, option[2:]), option) for name in columns
        }
    return reserved


def check_some_column_is_used(survey: Survey, for_series: bool) -> None:
    schema = survey.cells.schema
    if schema.features:
        return
    by_reason: dict[str, list[str]] = {}
    for column in survey.uses:
        by_reason.setdefault(column.why, []).append(column.name)
    account = "; ".join(f"{listed(names, 3)}: {why}" for why, names in by_reason.items())
    fix = "--separator" if len(survey.uses) == 1 else "--header-line"
    raise InputError(
        f"there is no {'number ' * for_series}column to judge the rows by ({account}); "
        f"--use COL overrules that, and {fix} changes how a file is read"
    )
