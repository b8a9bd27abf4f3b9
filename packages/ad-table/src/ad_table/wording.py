"""Phrases that notes and error messages share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
