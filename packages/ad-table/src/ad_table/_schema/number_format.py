"""Read numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 kg, (40) and 40-."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table._io.blanks import GAP_WORDS
from ad_table._saved import saved

# Past this, squares and their sums overflow. Such values are sentinels, not measurements.
LARGEST = 1e100

_UNIT = (
    r"^[-+(]?(?P<prefix>[A-Z]{0,2}\p{Sc} ?|[A-Z]{3} )?[-+(]?[\d.,' ]*\d(?:[eE][-+]?\d+)?"
    r"(?P<suffix> ?[\p{Sc}%°\p{L}][\p{L}/]{0,7}\.?)?[-)]?$"
)
#: The suffixes that stand for durations written as 1:30:00 and as 1:30. They count the last part.
THREE_PARTS, TWO_PARTS = ":mm:ss", ":mm"
_DURATION = (
    r"^(?P<minus>-)?(?:(?P<days>\d+) days?,? )?(?:(?P<hours>\d+):)??(?P<minutes>\d+):"
    r"(?P<seconds>[0-5]\d(?:[.,]\d+)?)$"
)
_THREE_DECIMALS = re.compile(r"\.[0-9]{3}(?![0-9])")


def _pattern(decimal: str) -> str:
    point, group = (r"\.", "[, ']") if decimal == "." else (",", "[. ']")
    # Groups of two are the Indian style, 12,34,567.
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"^[-+]?({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?$"


@saved("number format", "decimal", "prefix", "suffix")
@dataclass(frozen=True)
class NumberFormat:
    """How one column spells its numbers."""

    decimal: str = "."
    prefix: str = ""
    suffix: str = ""

    def parse(self, column: pl.Series) -> pl.Series:
        """Floats, with null for gaps and for anything else that is not a finite number.

        >>> NumberFormat(",", suffix=" €").parse(pl.Series(["1.234,5 €", "(7)", "n/a"])).to_list()
        [1234.5, -7.0, None]
        """
        if (dtype := column.dtype).is_numeric():
            values = column if dtype == pl.Float64 else column.cast(pl.Float64)
        else:
            column = column.cast(pl.String)
            values = self._parse_plain(column)
            # Patterns cost ten times a cast, so only the cells that need them get them.
            if values.null_count() > column.null_count():
                rows = (values.is_null() & column.is_not_null()).arg_true()
                values = values.scatter(rows, self._parse_spelt(column.gather(rows)))
        usable = np.abs(values.to_numpy()) <= LARGEST
        if np.count_nonzero(usable) + values.null_count() == len(values):
            return values
        return values.set(pl.Series(~usable), None)

    def bare(self, text: pl.Series) -> pl.Series:
        """The text without its unit, and with a plain minus sign in front."""
        text = tidy(text)
        if self.prefix:
            text = text.str.replace(rf"^([-+(]?){re.escape(self.prefix.strip())} ?", "${1}")
        if self.suffix:
            text = text.str.replace(rf" ?{re.escape(self.suffix.strip())}([-)]?)$", "${1}")
        return text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")

    def spell(self, value: float, decimals: int, grouped: bool = True) -> str:
        """
        >>> NumberFormat(",", suffix=" €").spell(-48200.5, 2)
        '-48.200,50 €'
        """
        size = abs(value)
        if self.suffix in (THREE_PARTS, TWO_PARTS):
            decimals = min(decimals, 6)
            minutes, seconds = divmod(round(size, decimals), 60)
            parts = divmod(minutes, 60) if self.suffix == THREE_PARTS else [minutes]
            clock = "".join(f"{part:02.0f}:" for part in parts).removeprefix("0")
            clock += f"{seconds:0{2 + bool(decimals) + decimals}.{decimals}f}"
            return f"-{clock}" if value < 0 else clock
        if size >= 1e15 or decimals > 10:
            digits = f"{size:.6g}"
        else:
            digits = f"{size:{',' if grouped else ''}.{decimals}f}"
        if self.decimal == ",":
            digits = digits.translate({ord(","): ".", ord("."): ","})
        sign = "-" if value < 0 and digits.strip("0.,") else ""
        return f"{sign}{self.prefix}{digits}{self.suffix}"

    def _parse_plain(self, text: pl.Series) -> pl.Series:
        if self.decimal == ",":
            # A point must fail the cast here: it separates thousands.
            text = text.str.replace_many([".", ","], ["_", "."])
        return text.cast(pl.Float64, strict=False)

    def _parse_spelt(self, text: pl.Series) -> pl.Series:
        if self.suffix in (THREE_PARTS, TWO_PARTS):
            return parse_durations(text, self.suffix)
        text = self.bare(text)
        digits = text.str.replace_all("[, ']" if self.decimal == "." else "[. ']", "")
        values = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        values = values.set(~text.str.contains(_pattern(self.decimal)), None)
        # A model that was fitted on typed durations may meet them as text.
        return values.fill_null(parse_durations(text)) if self.suffix == " s" else values


def parse_durations(text: pl.Series, suffix: str = THREE_PARTS) -> pl.Series:
    """
    >>> parse_durations(pl.Series(["0:50:00", "-1 day, 0:00:01.5", "-0:01:00", "1:30"])).to_list()
    [3000.0, -86398.5, -60.0, None]
    """
    parts = tidy(text).str.extract_groups(_DURATION).struct.unnest()
    days, hours, minutes, seconds = (
        part.str.replace(",", ".").cast(pl.Float64, strict=False) for part in parts[:, 1:]
    )
    sign, size = 1 - 2 * parts["minus"].is_not_null().cast(pl.Float64), 60 * minutes + seconds
    if suffix == TWO_PARTS:
        return (sign * size).set(hours.is_not_null(), None)
    size += 3600 * hours
    return (sign * 86_400 * days + size).fill_null(sign * size)


def tidy(text: pl.Series) -> pl.Series:
    """Trim, and make full-width digits, no-break spaces and typeset signs plain."""
    plain = text.str.normalize("NFKC").str.replace_many(["\u2212", "\u2019", "\0"], ["-", "'", ""])
    return plain.str.strip_chars()


def is_gap(column: pl.Series) -> pl.Series:
    """Which cells hold nothing, or a usual way of saying so."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).is_nan().fill_null(True)
    return tidy(column.cast(pl.String)).str.to_lowercase().is_in(GAP_WORDS).fill_null(True)


def stray_rows(column: pl.Series, values: pl.Series) -> np.ndarray:
    """The rows whose cell is neither a number nor a gap."""
    if values.null_count() == column.null_count():
        return np.empty(0, dtype=np.uint32)
    rows = values.is_null().arg_true()
    return rows.filter(~is_gap(column.gather(rows))).to_numpy()


def find_unit(sample: pl.Series) -> tuple[str, str]:
    """The prefix and suffix that most cells share. One "12k" among plain numbers is no unit."""
    parts = tidy(sample).str.extract_groups(_UNIT).struct.unnest().fill_null("")
    prefix, suffix, count = parts.group_by("prefix", "suffix").len().sort("len").row(-1)
    return (prefix, suffix) if 2 * count > len(sample) else ("", "")


def is_real_share(cells: int, of: int) -> bool:
    """Whether that many cells show how a column is spelt, rather than being slips."""
    return 2 * cells > of or (cells >= 2 and 10 * cells >= of)


@dataclass(frozen=True)
class DecimalEvidence:
    """What a column's cells say about its decimal mark."""

    mark: str | None  # the mark that most telling cells need, if any cell tells
    doubtful: str | None  # a cell such as "1,234", which reads differently under each mark
    cells: int = 0  # by how many cells the mark leads

    @classmethod
    def of(cls, bare: pl.Series) -> "DecimalEvidence":
        point, comma = bare.str.contains(_pattern(".")), bare.str.contains(_pattern(","))
        lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
        doubtful = bare.filter(point & comma)
        if not doubtful.is_empty():
            doubtful = doubtful.filter(doubtful.str.contains("[.,]"))
        if abs(lead) == 1 and len(doubtful) >= 5:
            lead = 0  # one slip, "1,5", must not turn a column of "1,234" into fractions
        mark = None if lead == 0 else "." if lead > 0 else ","
        if mark is None and doubtful.is_empty():
            doubtful = bare.filter(point != comma)  # as many cells need one mark as the other
        return cls(mark, None if doubtful.is_empty() else doubtful[0], abs(lead))

    @classmethod
    def of_plain(cls, cells: pl.Series) -> "DecimalEvidence":
        """A quicker ``of`` for cells that all parse as floats. Its ``cells`` may be too few."""
        text = " ".join(cells.to_list())
        telling = text.count(".") - len(_THREE_DECIMALS.findall(text))
        if telling >= 2 and is_real_share(telling, len(cells)):
            return cls(".", None, telling)
        return cls.of(cells)
