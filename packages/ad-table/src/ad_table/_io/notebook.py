"""A result as the few tables that a notebook shows."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import polars as pl

_MOST_PROBLEMS = 10


def notebook_html(
    headline: str, problems: pl.DataFrame, suspects: Sequence[Any], notes: Sequence[str]
) -> str:
    parts = [f"<p><b>{_text(headline)}</b></p>"]
    if problems.height:
        shown = problems.head(_MOST_PROBLEMS).select("kind", "column", "rows", "example")
        title = "Problems" + f" ({shown.height} of {problems.height})" * (
            shown.height < problems.height
        )
        parts.append(_table(title, shown.columns, shown.iter_rows()))
    rows = [(s.row, s.id, f"{s.score:.3g}", "yes" * s.flagged, s.reason) for s in suspects]
    parts.append(_table("Top rows", ["row", "id", "score", "flagged", "reason"], rows))
    parts += [f"<p>Note: {_text(note)}</p>" for note in notes]
    # These classes keep MathJax from taking what lies between two prices for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        each = (f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(each)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<p>{title}</p><table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def _text(cell: Any) -> str:
    return escape("" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell)
