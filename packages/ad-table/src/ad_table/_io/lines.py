"""Turn lines of CSV or JSON into tables of text, and skip the lines that are malformed.

A row is one line, and nothing is inferred from its neighbours, so it reads alike however the lines
arrive. A table's ``positions`` are its lines, from 0.
"""

import re
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from ad_table._io.json_lines import parse_row
from ad_table._io.layout import HEAD_LINES, Layout, find_layout
from ad_table._io.mixed_cells import spell
from ad_table._io.options import TextOptions
from ad_table._io.table import Dialect, Table, check_width
from ad_table._wording import quoted, warn_of_each

# A last line is compared with this many of its series, among this many lines before it.
_COMPARED, _KEPT_LINES = 20, 50_000


class LineReader:
    """The first line that is not blank tells JSON from CSV.

    ``has_head`` says that the first lines come together, as a file's do, so that the header can be
    looked for among them. The ``keys``, the time and then the groups, are columns even if no line
    of JSON in hand has them.
    """

    def __init__(self, options: TextOptions, keys: Sequence[str], has_head: bool) -> None:
        self._options, self._keys, self._has_head = options, keys, has_head
        self._layout: Layout | None = None
        self._header_text, self._is_json, self._count = "", False, 0
        self._head: list[str] = []
        self._kept: deque[str] = deque(maxlen=_KEPT_LINES)

    def read(self, lines: list[str], is_ended: bool = True) -> Table | None:
        """None if they hold no rows. Unless it ``is_ended``, there is one, without a line break."""
        first, self._count = self._count, self._count + len(lines)
        if self._layout is None and not self._is_json:
            first, lines = self._begin(lines)
        if self._is_json:
            return _from_json(lines, first, self._keys)
        if self._layout is None:
            return None
        table = self._from_csv(lines, first, self._layout, warn_of_each)
        if table and not is_ended and self._is_cut(table, self._layout):
            warnings.warn(
                f"skipped line {first + 1:,}, which seems half written: {quoted(lines[0])}; "
                "if it is whole, end it with a line break",
                stacklevel=2,
            )
            return None
        self._kept.extend(lines[-_KEPT_LINES:])
        return table

    def _is_cut(self, last: Table, layout: Layout) -> bool:
        """Many a whole file lacks its last line break. A cut also leaves the last cell short."""
        earlier = self._from_csv(list(self._kept), 0, layout, lambda *_: None)
        if earlier is None:
            return False
        groups = [column for key in self._keys[1:] for column in last.matches(key)]
        own = earlier.frame.filter(*(earlier.frame[n].eq_missing(last.frame[0, n]) for n in groups))
        cells = (own if len(own) else earlier.frame)[-_COMPARED:, -1].drop_nulls()
        return len(last.frame[0, -1] or "") < min(map(len, cells), default=0)

    def _begin(self, lines: list[str]) -> tuple[int, list[str]]:
        """Find the format. It returns the number of lines before the data, and those after."""
        self._head = lines = self._head + lines
        start = next((at for at, line in enumerate(lines) if line.strip()), None)
        header_line = self._options.header_line
        if start is None or len(lines) < (header_line or 0):
            return 0, []
        self._head = []
        if lines[start].lstrip().startswith("{"):
            self._is_json = True
            return 0, lines
        if not self._has_head and header_line is None:
            header_line = start + 1
        head = lines[: HEAD_LINES if self._has_head else header_line or 1]
        # A quote that one line leaves open must not swallow those after it.
        head = [line + "\n" if line.count('"') % 2 == 0 else "\n" for line in head]
        self._layout = layout = find_layout(head, self._options.separator, header_line)
        check_width(len(layout.header))
        self._header_text = lines[layout.header_line - 1].strip() if layout.header_line else ""
        return layout.lines_before_data, lines[layout.lines_before_data :]

    def _from_csv(
        self, lines: list[str], first: int, layout: Layout, warn: Callable[..., None]
    ) -> Table | None:
        mark, width = layout.separator, len(layout.header)
        escaped = f"\\x{ord(mark):02x}"
        text = pl.Series(lines, dtype=pl.String).str.strip_chars_end("\r")
        if layout.spaced:
            text = text.str.replace_all(f'{escaped} +"', f'{mark}"')
        bare, is_sound = text, pl.repeat(True, len(text), eager=True)
        if text.str.contains('"', literal=True).any():
            cell = f'(?:"(?:[^"]|"")*"|[^"{escaped}]*)'
            is_sound = text.str.contains(f"^{cell}(?:{escaped}{cell})*$")
            bare = text.str.replace_all('"[^"]*"', "")
        cells = bare.str.count_matches(mark, literal=True) + 1
        # The header comes again where files are joined end to end.
        is_row = ~text.str.strip_chars().is_in(["", self._header_text])
        is_good = is_row & is_sound & (cells == width)

        def fault(at: int) -> str:
            cause = f"it has {cells[at]} cells, not {width}" if is_sound[at] else "a stray quote"
            return f"skipped line {first + at + 1:,} ({cause}): {quoted(lines[at])}"

        warn((is_row & ~is_good).arg_true().to_list(), fault, "malformed line")
        if not is_good.any():
            return None
        frame = pl.read_csv(
            text.filter(is_good).str.join("\n").item().encode(),
            has_header=False,
            separator=mark,
            infer_schema=False,
        )
        table = Table.from_columns(layout.header, frame.get_columns())
        positions = first + is_good.arg_true().to_numpy().astype(np.int64)
        return replace(table, positions=positions, dialect=Dialect(is_text=True))


def _from_json(lines: Sequence[str], first: int, needed: Sequence[str]) -> Table | None:
    rows, positions, faults = [], [], []
    for position, line in enumerate(lines, start=first):
        try:
            rows.append(parse_row(line))
            positions.append(position)
        except (ValueError, RecursionError) as error:
            if line.strip():
                cause = getattr(error, "msg", error)
                faults.append(f"skipped line {position + 1:,} ({cause}): {quoted(line)}")
    warn_of_each(faults, str, "malformed line")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    if not keys:
        return None
    columns = [_as_text([row.get(key) for row in rows]) for key in keys]
    table = Table.from_columns([_encodable(key) for key in keys], columns)
    absent = [name for name in needed if not table.matches(name)]
    gaps = [pl.repeat(None, len(rows), dtype=pl.String, eager=True)] * len(absent)
    table = Table.from_columns([*table.header, *absent], [*table.frame, *gaps])
    return replace(table, positions=np.array(positions), dialect=Dialect(is_text=True))


def _as_text(cells: list[object]) -> pl.Series:
    texts = [cell if cell is None or type(cell) is str else spell(cell) for cell in cells]
    try:
        return pl.Series(texts, dtype=pl.String)
    except (UnicodeError, TypeError):
        return pl.Series([text and _encodable(text) for text in texts], dtype=pl.String)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no encoding can."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
