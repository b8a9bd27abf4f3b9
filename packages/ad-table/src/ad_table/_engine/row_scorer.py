"""Score rows as a service gets them: each by itself, whatever else comes in the same call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from ad_table._checks.findings import reasons_of
from ad_table._checks.review import Review
from ad_table._checks.table_model import TableModel
from ad_table._errors import InputError
from ad_table._io import forking
from ad_table._io.frames import is_pandas, read_frame
from ad_table._io.records import are_records, plain_record, table_of
from ad_table._io.table import Table
from ad_table._persist.model import Model
from ad_table._schema.dates import DAY
from ad_table._schema.inference import match_columns
from ad_table._schema.kinds import Style
from ad_table._schema.labels import LabelColumns
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.partition import Parser, Partition
from ad_table._schema.row import RowParser
from ad_table._schema.vectors import VectorFeature
from ad_table._wording import listed

# Up to this many rows are quicker one at a time than as a partition.
_FEW_ROWS = 32
# One row cannot show its own period, as a later file does. This tells time from a mistyped year.
_AHEAD = 3_653 * DAY


class RowScorer:
    """``columns`` are the names of the training columns, in their order.

    A model file knows only those that are used, so it does not pass ``has_all``.
    """

    def __init__(self, model: Model, columns: Sequence[str], has_all: bool = True) -> None:
        if not isinstance(model.fit, TableModel):
            raise InputError("this is the model of a series; score it with ad_table.score")
        dates = [replace(date, ahead=_AHEAD) for date in model.schema.dates]
        self._schema, self._columns = replace(model.schema, dates=dates), list(columns)
        self._model, self._review = model.fit.alone(self._schema), Review(cleared=model.cleared)
        self._rows, self._needed = RowParser(self._schema), dict.fromkeys(self._schema.sources)
        self._decimals = {f.name: f.format.decimal for f in self._schema.given_numbers}
        self._has_all = has_all
        # The lists and dicts in a pandas column were learnt as Python prints them.
        self._printed = {
            feature.name
            for feature in self._schema.categories
            if any(text.startswith(("['", "{'")) for text in feature.spellings)
        }
        self._renamings = lru_cache(100)(self._renaming)

    def scores(self, source: Any) -> np.ndarray:
        forking.check_not_forked()
        records = self._few_records(source)
        rows: list[Any] = [self._rows.parse(record) for record in records]
        if not rows or not all(rows):
            return self._score(self._partition(source))
        return self._score(rows[0]) if len(rows) == 1 else np.hstack(list(map(self._score, rows)))

    def reasons(self, source: Any) -> list[str | None]:
        rows = self._partition(source)
        flagged, reasons = rows.take(self._score(rows) > self._model.threshold), {}
        if len(flagged):
            reasons = reasons_of(self._review.findings(flagged, self._model))
        return [reasons.get(row) for row in range(len(rows))]

    def parts(self, source: Any) -> np.ndarray:
        rows = self._partition(source)
        found = {rows.table.matches(n)[0]: part for n, part in self._model.parts(rows).items()}
        here = (next(iter(rows.table.matches(name)), "") for name in self._columns)
        return np.column_stack([found.get(name, np.zeros(len(rows))) for name in here])

    def table(self, source: Any) -> Table:
        """The columns of an array are those of training, in their order."""
        if are_records(source):
            return table_of(map(self._record, source), self._decimals)
        table = read_frame(source)
        if not isinstance(source, np.ndarray):
            return table
        if not self._has_all and all(map(table.matches, self._needed)):
            return table  # it was fitted on an array too, so the names tell the positions
        if table.frame.width != len(self._columns):
            raise InputError(
                f"X has {table.frame.width} features, but TableDetector is expecting "
                f"{len(self._columns)} features as input: the columns that it was fitted on"
            )
        return Table.from_columns(self._columns, table.frame.get_columns())

    def _score(self, rows: Partition) -> np.ndarray:
        return self._review.overruled(self._model.score(rows), rows, self._model)

    def _partition(self, source: Any) -> Partition:
        forking.check_not_forked()
        table = self.table(source)
        schema = self._schema.renamed(match_columns(table, self._schema.sources))
        styles = {name: _style_of(feature, table) for name, feature in schema.features.items()}
        return Parser(schema, styles, None, LabelColumns(None, None, self._review)).parse(table)

    def _few_records(self, source: Any) -> list[dict[str, Any]]:
        """Nothing, unless the source is a few rows whose columns all have names."""
        if are_records(source):
            return list(map(self._record, source)) if len(source) <= _FEW_ROWS else []
        if self._printed:
            return []
        if isinstance(source, pl.DataFrame) and source.height <= _FEW_ROWS:
            names, rows = source.columns, source.rows()
        elif is_pandas(source) and len(source) <= _FEW_ROWS and source.columns.is_unique:
            names, rows = source.columns.tolist(), source.to_numpy(object).tolist()
        else:
            return []
        records = [plain_record(dict(zip(names, row, strict=True))) for row in rows]
        is_as_trained = records and not self._renamings(tuple(records[0]), True)
        return records if is_as_trained else []

    def _record(self, given: Any) -> dict[str, Any]:
        """Under the names of training, and with a gap for each needed key that it lacks."""
        if self._printed and isinstance(given, Mapping):
            nested = (key for key in self._printed if isinstance(given.get(key), list | dict))
            given = {**given, **{key: str(given[key]) for key in nested}}
        record = plain_record(given)
        if names := self._renamings(tuple(record), False):
            record = {names.get(key, key): cell for key, cell in record.items()}
        return self._needed | record

    def _renaming(self, keys: tuple[str, ...], is_frame: bool) -> dict[str, str]:
        """The keys that mean a training column, though they are written in another way."""
        like = Table.from_columns(list(keys), [pl.Series()] * len(keys))
        given = dict(zip(like.frame.columns, keys, strict=True))
        if is_frame:
            match_columns(like, self._schema.sources)
        elif not any(map(like.matches, self._needed)):
            raise InputError(f"a row has none of the model's columns: {listed(list(self._needed))}")
        lacking = (name for name in self._columns if name not in keys)
        names = {given[found]: name for name in lacking for found in like.matches(name)[:1]}
        return {key: name for key, name in names.items() if key not in self._columns}


def _style_of(feature: Any, table: Table) -> Style:
    """A cell is read as in training, so that no other row can change what it means."""
    if isinstance(feature, NumberFeature):
        is_flag = feature.decimals == 0 and 0 <= feature.low <= feature.high <= 1
        is_text = is_flag and table.frame.get_column(feature.name).dtype == pl.String
        return Style("number", feature.format, yes_or_no=is_text)
    if isinstance(feature, VectorFeature):
        return Style("vector")
    return Style("date", order=feature.order) if hasattr(feature, "order") else Style("category")
