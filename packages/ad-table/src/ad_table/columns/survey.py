"""Decide what each column is for, and read the ones that the detector will see."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ad_table.columns.features import NumberFeature
from ad_table.columns.identifiers import why_not_a_measurement
from ad_table.columns.numbers import DecimalEvidence, NumberFormat, find_unit, is_gap, stray_rows
from ad_table.errors import InputError
from ad_table.table import Table
from ad_table.wording import quoted

_SAMPLE_CELLS = 500
_DATE = r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[ -]\p{L}{3,9}[ -]\d{2,4}|\d{1,2}:\d\d)"


@dataclass(frozen=True)
class ColumnUse:
    """What became of one column.

    ``role`` is "number" (used), "id", "other", "ignored", "known" or "truth". ``why`` says why
    a column was left out. ``strays`` counts the cells that are neither numbers nor gaps.
    """

    name: str
    role: str
    why: str = ""
    gaps: int = 0
    strays: int = 0

    @property
    def used(self) -> bool:
        return self.role == "number"


@dataclass(frozen=True)
class Survey:
    """``values`` has one column per feature, with NaN where a cell holds no number."""

    uses: list[ColumnUse]
    features: list[NumberFeature]
    values: np.ndarray
    strays: dict[str, np.ndarray]  # by column, the rows with a stray cell
    decimal: str  # the mark that the file as a whole uses


@dataclass(frozen=True)
class _Reading:
    use: ColumnUse
    strays: np.ndarray | tuple[()] = ()
    feature: NumberFeature | None = None
    values: pl.Series | None = None


def survey(
    table: Table, reserved: Mapping[str, ColumnUse], forced: Collection[str], decimal: str | None
) -> Survey:
    """Look at every column but the ``reserved`` ones. ``forced`` ones are used if they can be."""
    uses = dict(reserved)
    columns = [column for column in table.frame if column.name not in reserved]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # polars releases the GIL
        guesses = list(pool.map(lambda c: _guess_format(c, c.name in forced, decimal), columns))
        uses |= {guess.name: guess for guess in guesses if isinstance(guess, ColumnUse)}
        candidates = [guess for guess in guesses if isinstance(guess, _Candidate)]
        marks = {c.evidence.mark for c in candidates} - {None}
        shared_mark = decimal or (marks.pop() if len(marks) == 1 else None)

        def read(candidate: _Candidate) -> _Reading:
            format = candidate.settle(shared_mark, table.dialect.separator)
            return _read(candidate, format, candidate.column.name in forced)

        readings = list(pool.map(read, candidates))

    uses |= {reading.use.name: reading.use for reading in readings}
    for name in forced:
        if not uses[name].used:
            raise InputError(f"--use: column {quoted(name)} cannot be used ({uses[name].why})")
    return Survey(
        uses=[uses[name] for name in table.frame.columns],
        features=[r.feature for r in readings if r.feature],
        values=pl.DataFrame([r.values for r in readings if r.feature]).to_numpy(order="c"),
        strays={r.use.name: np.asarray(r.strays) for r in readings if len(r.strays)},
        decimal=shared_mark or ".",
    )


@dataclass(frozen=True)
class _Candidate:
    """A column that seems to hold numbers, whose decimal mark may depend on the others'."""

    column: pl.Series
    sample: pl.Series
    format: NumberFormat
    evidence: DecimalEvidence

    def settle(self, shared_mark: str | None, separator: str) -> NumberFormat:
        mark, doubtful = self.evidence.mark or shared_mark, self.evidence.doubtful
        # Where commas separate the cells, a point has only one use.
        if mark is None and doubtful and ("," in doubtful or separator != ","):
            raise InputError(
                f"column {quoted(self.column.name)} holds {quoted(doubtful)}, which depends on "
                "the decimal mark; give --decimal point or --decimal comma"
            )
        return replace(self.format, decimal=mark or ".")


def _guess_format(column: pl.Series, forced: bool, decimal: str | None) -> _Candidate | ColumnUse:
    no_evidence = DecimalEvidence(None, None)
    if column.dtype.is_numeric():
        return _Candidate(column, column.head(0), NumberFormat(), no_evidence)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return ColumnUse(column.name, "other", _kind_of_type(column.dtype))

    column = column.cast(pl.String)
    sample = _sample(column.drop_nulls())
    sample = sample.filter(~is_gap(sample))
    if len(sample) < 20:  # mostly gaps, so the few values have to be searched for
        sample = _sample(column.filter(~is_gap(column)))
    if sample.is_empty():
        return ColumnUse(column.name, "other", "empty")

    plain = sample.cast(pl.Float64, strict=False).null_count() == 0
    format = NumberFormat() if plain else NumberFormat(".", *find_unit(sample))
    if not plain and not forced:
        numbers = format.parse(sample).fill_null(replace(format, decimal=",").parse(sample))
        if not _mostly_numbers(sample, numbers):
            return ColumnUse(column.name, *_kind_of_text(sample))
    if decimal:
        return _Candidate(column, sample, format, no_evidence)
    evidence = DecimalEvidence.of(sample if plain else format.bare(sample))
    if evidence.mark is None and len(sample) < len(column):
        marked = column.filter(column.str.contains_any([".", ","]))
        if not marked.is_empty():
            evidence = DecimalEvidence.of(format.bare(marked.unique(maintain_order=True)))
    return _Candidate(column, sample, format, evidence)


def _sample(cells: pl.Series) -> pl.Series:
    if len(cells) <= _SAMPLE_CELLS:
        return cells
    return cells.gather(np.random.default_rng(0).choice(len(cells), _SAMPLE_CELLS, replace=False))


def _mostly_numbers(sample: pl.Series, numbers: pl.Series) -> bool:
    """A few slips, or a few set phrases such as "unknown", do not make a column text."""
    words = sample.filter(numbers.is_null())
    share = len(words) / len(sample)
    return share <= 0.2 or (share <= 0.5 and words.n_unique() <= 3)


def _kind_of_type(dtype: pl.DataType) -> str:
    if dtype.is_temporal():
        return "dates or times"
    return "empty" if dtype == pl.Null else "text" if dtype == pl.Boolean else "not numbers"


def _kind_of_text(sample: pl.Series) -> tuple[str, str]:
    if 2 * sample.str.contains(_DATE).sum() > len(sample):
        return "other", "dates or times"
    if 2 * sample.n_unique() > len(sample) and sample.str.contains(r"^\S*\d\S*$").all():
        return "id", "ids or codes"
    return "other", "text"


def _read(candidate: _Candidate, format: NumberFormat, forced: bool) -> _Reading:
    column, name = candidate.column, candidate.column.name
    values = format.parse(column)
    strays = stray_rows(column, values)
    present = values.drop_nulls().to_numpy()
    if len(present) == 0:
        return _Reading(ColumnUse(name, "other", "no readable numbers" if len(strays) else "empty"))
    if not forced:
        if present.min() == present.max():
            use = ColumnUse(name, "other", "one value throughout", strays=len(strays))
            return _Reading(use, strays)
        if why := why_not_a_measurement(name, candidate.sample, present):
            return _Reading(ColumnUse(name, "other" if why.startswith("dates") else "id", why))
    use = ColumnUse(name, "number", gaps=values.null_count() - len(strays), strays=len(strays))
    return _Reading(use, strays, NumberFeature.learn(name, format, present), values)
