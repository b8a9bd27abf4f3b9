"""What the user says about how to read a file."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

from ad_table._errors import InputError
from ad_table._io.objects import ObjectPath
from ad_table._io.sources import Content, opened
from ad_table._wording import quoted


@dataclass(frozen=True)
class TextOptions:
    """What the user says about a file. None means: tell from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    table: str | None = None
    query: str | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise InputError(
                f"--encoding: {quoted(self.encoding)} is not a text encoding; try cp1252 or utf-16"
            ) from None
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError("--separator takes one ASCII character, such as ';', or tab")
        if self.header_line is not None and self.header_line < 0:
            raise InputError("--header-line takes a line number, or 0 if there is no header")
        if self.table is not None and self.query is not None:
            raise InputError("--table and --query both choose the rows; give one of them")
        if any(not text.strip() or "\0" in text for text in self.selection):
            raise InputError("--table and --query take text that is not empty, and has no NUL")

    @property
    def selection(self) -> list[str]:
        """The table or the query of a database, if one is given."""
        return [text for text in (self.table, self.query) if text is not None]

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"

    @contextmanager
    def open_text(self, content: Content | ObjectPath) -> Iterator[TextIO]:
        try:
            with io.TextIOWrapper(opened(content), self.encoding, newline="") as stream:
                yield stream
        except UnicodeError as error:
            raise self.not_text() from error

    def not_text(self) -> InputError:
        return InputError(
            f"it is not {self.encoding} text; name its encoding, such as "
            "--encoding cp1252 (Windows) or --encoding utf-16"
        )
