"""Phrases that notes and error messages share."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class CountedNote(str):
    """A note with a count in it, so that the notes on the pieces of an input can be added up.

    >>> CountedNote.summed([CountedNote("skipped", n, "blank row", "in all") for n in (1, 2)])
    'skipped 3 blank rows in all'
    """

    start: str
    _rest: tuple[int, str, str]

    def __new__(cls, start: str, count: int, noun: str, end: str) -> "CountedNote":
        note = super().__new__(cls, f"{start} {counted(count, noun)} {end}")
        note.start, note._rest = start, (count, noun, end)
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.start, *self._rest)

    @classmethod
    def summed(cls, notes: Sequence[str]) -> str:
        """The first note, with the counts of all."""
        if not isinstance(first := notes[0], cls):
            return first
        total = sum(note._rest[0] for note in notes if isinstance(note, cls))
        return cls(first.start, total, *first._rest[1:])


def warn_of_each(faults: Sequence[Any], word: Callable[[Any], str], noun: str) -> None:
    """A warning for each of the first faults, which ``word`` spells out, and one for the rest."""
    for fault in faults[:10]:
        warnings.warn(word(fault), stacklevel=2)
    if len(faults) > 10:
        warnings.warn(f"skipped {counted(len(faults) - 10, f'more {noun}')}", stacklevel=2)


def quoted(text: str, limit: int = 40) -> str:
    """A user's text on one line, cut to ``limit`` characters, in quotes."""
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= limit else f'"{text[: limit - 3]}..."'


def listed(texts: Sequence[str], limit: int = 8) -> str:
    """
    >>> listed(["a", "b", "c"], limit=2)
    '"a", "b" and 1 more'
    """
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(quoted(text) for text in texts[:limit]) + rest
