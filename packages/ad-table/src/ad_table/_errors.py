"""The one error that a user can mend."""

from numbers import Integral


class InputError(ValueError):
    """A mistake in a file or an option. The message is one line: the cause, then the fix."""


def check_count(option: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{option} takes a whole number from {least:,} up, not {value}")
