"""Figures and tables as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose first column is aligned left and the others right."""
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |"
        for row in (header, rule, *rows)
    )


def format_seconds(seconds: float) -> str:
    """
    >>> format_seconds(0.01234), format_seconds(1234.5)
    ('12.3 ms', '1,234 s')
    """
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def format_ratio(ratio: float) -> str:
    """
    >>> format_ratio(0.987), format_ratio(2.46), format_ratio(1234.5), format_ratio(0.0021)
    ('0.99x', '2.5x', '1,234x', '0.002x')
    """
    if ratio < 0.01:
        return f"{ratio:.1g}x"
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"
