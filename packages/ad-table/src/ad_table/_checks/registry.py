"""The checks that every table gets, beside its detector."""

from ad_table._checks import group_size, rarity
from ad_table._checks.base import Check

CHECKS: list[type[Check]] = [
    group_size.GroupSize,
    rarity.RareValues,
]
