"""Import what only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from ad_table._errors import InputError


@contextmanager
def needing(extra: str, subject: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"{subject} needs the {extra} extra: install ad-table[{extra}]") from error
