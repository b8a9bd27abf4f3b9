"""The checks that every table gets, beside its detector."""

import ad_core
from ad_table._checks import (
    constants,
    declared,
    dependencies,
    duplicates,
    embeddings,
    extremes,
    formats,
    formulas,
    garbled,
    group_size,
    missing,
    order,
    parts,
    placeholders,
    proportions,
    rarity,
    spelling,
    strays,
)
from ad_table._checks.base import Check
from ad_table._errors import InputError
from ad_table._saved import RECORD_NAMES

CHECKS: list[type[Check]] = [
    declared.DeclaredRules,
    group_size.GroupSize,
    proportions.Proportions,
    rarity.RareValues,
    embeddings.Embeddings,
    strays.StrayCells,
    missing.Missing,
    placeholders.Placeholders,
    extremes.Extremes,
    constants.Constants,
    garbled.Garbled,
    spelling.Spelling,
    formats.Formats,
    formulas.Formulas,
    order.Order,
    parts.Parts,
    dependencies.Dependencies,
    duplicates.Duplicates,
]


def all_checks() -> list[type[Check]]:
    """Ours, then those of the plugins. Importing a plugin's lets a model file hold them."""
    offered = ad_core.plugin_checks()
    for check in offered:
        if not (isinstance(check, type) and issubclass(check, Check) and check in RECORD_NAMES):
            raise InputError(
                f"a plugin's ad_checks() gave {check!r}, which is not a subclass of ad_table.Check "
                "marked with @ad_table.saved; mend or uninstall that plugin"
            )
    return [*CHECKS, *offered]
