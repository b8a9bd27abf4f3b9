"""Tell from a sample of its cells what kind of column this is."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.table import is_plain
from ad_table._schema.categories import NO, YES, keys_of
from ad_table._schema.dates import look_like_dates, look_like_day_counts
from ad_table._schema.identifiers import is_named_like_a_date, is_named_like_an_id
from ad_table._schema.number_feature import sample_rows
from ad_table._schema.number_format import (
    THREE_PARTS,
    TWO_PARTS,
    DecimalEvidence,
    NumberFormat,
    find_unit,
    is_gap,
    is_real_share,
    parse_durations,
)
from ad_table._schema.vectors import vector_size
from ad_table._wording import quoted

#: What ``--use COL=KIND`` may ask for.
KINDS = ("number", "category", "date", "vector")
SELDOM_REPEATED = "ids: they hardly ever repeat"
_SAMPLE_CELLS = 500
_WORDS_OF_A_SENTENCE = 5
_DURATION_NAME = re.compile(
    r"(?<![a-z])(dur(ation|ée|ata|ación)?|elapsed|wait(ing)?|length|delay|spent|taken|worked|pace"
    r"|(run|up|down|over|lap|talk|hold)[ _]?time)(?![a-z])|dauer",
    re.IGNORECASE,
)
_NO_EVIDENCE = DecimalEvidence(None, None)


@dataclass(frozen=True)
class Guess:
    """``kind`` is one of ``KINDS``, or the role of a column that is left out, and ``why``.

    The last four fields are for numbers, whose decimal mark may depend on the other columns'.
    """

    column: pl.Series
    kind: str
    why: str = ""
    sample: pl.Series | None = None
    format: NumberFormat = NumberFormat()  # noqa: RUF009 (it is frozen)
    evidence: DecimalEvidence = _NO_EVIDENCE
    yes_or_no: bool = False

    @property
    def firm_mark(self) -> str | None:
        """The decimal mark, if more than a slip or two show it."""
        sampled = 0 if self.sample is None else len(self.sample)
        return self.evidence.mark if is_real_share(self.evidence.cells, sampled) else None

    def settle(self, shared_mark: str | None, separator: str) -> NumberFormat:
        mark, doubtful = self.evidence.mark or shared_mark, self.evidence.doubtful
        # Where commas separate the cells, a point has only one use.
        if mark is None and doubtful and ("," in doubtful or separator != ","):
            raise InputError(
                f"column {quoted(self.column.name)} holds {quoted(doubtful)}, which depends on "
                "the decimal mark; give --decimal point or --decimal comma"
            )
        return NumberFormat(mark or ".", self.format.prefix, self.format.suffix)


@dataclass(frozen=True)
class Style:
    """How a column's cells were found to be spelt, so that its other rows are read alike.

    ``format`` and ``yes_or_no`` are for numbers; ``order`` and ``unit`` are as in ``Moments``.
    """

    kind: str
    format: NumberFormat = NumberFormat()  # noqa: RUF009 (it is frozen)
    yes_or_no: bool = False
    order: str | None = None
    unit: str | None = None

    def guess(self, column: pl.Series) -> Guess:
        if self.kind == "number":
            column = _as_numbers(column, self.yes_or_no)
        return Guess(column, self.kind, format=self.format, yes_or_no=self.yes_or_no)


def _as_numbers(column: pl.Series, yes_or_no: bool = False) -> pl.Series:
    """The column in a form that ``NumberFormat.parse`` takes."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8)
    if yes_or_no:
        flags = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
        return keys_of(column.cast(pl.String)).replace(flags)
    return column


def guess_kind(
    column: pl.Series, wanted: str | None, decimal: str | None, for_series: bool = False
) -> Guess:
    """``wanted`` is one of ``KINDS``, "any" for whichever suits best, or None.

    In a series, a column of yes and no is a channel of 1 and 0.
    """
    wants_numbers = for_series or wanted == "number"
    dtype = column.dtype
    if wanted == "vector" or (wanted in (None, "any") and vector_size(column)):
        return Guess(column, "vector")
    if dtype == pl.Struct:
        return Guess(column, "other", "its fields count as columns")
    if not is_plain(dtype):
        return Guess(column, "other", "neither numbers nor text")
    if dtype == pl.Duration:
        return Guess(_as_numbers(column), "number", format=NumberFormat(suffix=" s"))
    if wanted in ("category", "date"):
        return Guess(column, wanted)
    if dtype == pl.Time and (
        found := _as_durations(column, _sample(column).cast(pl.String), wanted)
    ):
        return found  # a spreadsheet has one type for both
    if dtype.is_temporal() and wanted != "number":
        return Guess(column, "date")
    if dtype == pl.Boolean:
        return Guess(_as_numbers(column), "number") if wants_numbers else Guess(column, "category")
    dated = wanted != "number" and is_named_like_a_date(column.name)
    may_be_days = not (wanted or for_series)
    if dtype.is_numeric():
        dated = dated or (may_be_days and look_like_day_counts(column))
        return Guess(column, "date" if dated else "number")

    column = column.cast(pl.String)
    sample = _sample(column.drop_nulls() if column.null_count() else column)
    # On a wide table the patterns take most of the time, and plain numbers need none.
    values = sample.cast(pl.Float64, strict=False)
    if sample.is_empty() or not np.isfinite(values.to_numpy()).all():
        sample = sample.filter(~is_gap(sample))
        if len(sample) < 20:  # mostly gaps, so the few values have to be searched for
            sample = _sample(column.filter(~is_gap(column)))
        values = sample.cast(pl.Float64, strict=False)
    if sample.is_empty():
        return Guess(column, "number") if wanted == "number" else Guess(column, "other", "empty")

    plain = values.null_count() == 0
    if wants_numbers and not plain and keys_of(sample).is_in(YES[1:] + NO[1:]).all():
        return Guess(_as_numbers(column, yes_or_no=True), "number", yes_or_no=True)

    if not plain and (found := _as_durations(column, sample, wanted)):
        return found
    format = NumberFormat() if plain else NumberFormat(".", *find_unit(sample))
    if not plain and wanted != "number":
        numbers = format.parse(sample).fill_null(replace(format, decimal=",").parse(sample))
        if not _mostly_numbers(sample, numbers):
            return _kind_of_text(column, sample, forced=wanted is not None)
    dated = dated or (may_be_days and plain and look_like_day_counts(values))
    evidence = _NO_EVIDENCE if decimal else _decimal_evidence(column, sample, format, plain)
    return Guess(column, "date" if dated else "number", "", sample, format, evidence)


def _as_durations(column: pl.Series, sample: pl.Series, wanted: str | None) -> Guess | None:
    """0:50:00 is a time of day, unless the column's name or the sizes of its values say otherwise.

    Few things happen only before seven in the morning, and no clock shows over 24 hours.
    """
    sample = sample.drop_nulls()
    for suffix, hour in (
        ((THREE_PARTS, 3600), (TWO_PARTS, 60)) if sample.str.contains(":").any() else ()
    ):
        hours = parse_durations(sample, suffix).drop_nulls().to_numpy() / hour
        if 5 * len(hours) < 4 * len(sample):
            continue
        is_no_clock = is_real_share(int(np.sum((hours < 0) | (hours > 24))), len(hours))
        is_likely = _DURATION_NAME.search(column.name) or np.quantile(hours, 0.9) < 7
        if is_no_clock or wanted == "number" or (is_likely and wanted is None):
            return Guess(column, "number", format=NumberFormat(suffix=suffix))
    return None


def _decimal_evidence(
    column: pl.Series, sample: pl.Series, format: NumberFormat, plain: bool
) -> DecimalEvidence:
    evidence = (
        DecimalEvidence.of_plain(sample) if plain else DecimalEvidence.of(format.bare(sample))
    )
    if evidence.mark is None and len(sample) < len(column):
        marked = column.filter(column.str.contains_any([".", ","]))
        if not marked.is_empty():
            return DecimalEvidence.of(format.bare(marked.unique(maintain_order=True)))
    return evidence


def _sample(cells: pl.Series) -> pl.Series:
    return cells[sample_rows(len(cells), _SAMPLE_CELLS)]


def _mostly_numbers(sample: pl.Series, numbers: pl.Series) -> bool:
    """A few slips, or a few set phrases such as "unknown", do not make a column text."""
    words = sample.filter(numbers.is_null())
    share = len(words) / len(sample)
    return share <= 0.2 or (share <= 0.5 and words.n_unique() <= 3)


def _kind_of_text(column: pl.Series, sample: pl.Series, forced: bool) -> Guess:
    if look_like_dates(sample):
        return Guess(column, "date")
    if forced:
        return Guess(column, "category")
    if is_named_like_an_id(column.name, text=True):
        return Guess(column, "id", "named like an id")
    # The whole column counts: in a sample, 5,000 products look as distinct as row ids do.
    cells = column.filter(column.str.len_bytes() > 0)
    distinct = cells.n_unique()
    words = sample.str.count_matches(r"\S+").to_numpy().mean()
    if 2 * distinct > len(cells) and sample.str.contains(r"^\s*\S+\s*$").all():
        return Guess(column, "id", SELDOM_REPEATED)
    if 2 * distinct > len(cells) or (words >= _WORDS_OF_A_SENTENCE and 10 * distinct > len(cells)):
        return Guess(column, "text", "free text")
    return Guess(column, "category")
