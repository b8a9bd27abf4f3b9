"""Word categories and dates: "currency CHF is rare (2 of 9,000 rows)"."""

from ad_table.columns.cells import Cells
from ad_table.encoding.encoder import Encoder
from ad_table.encoding.rarity import Facet, Tally

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class RareWords:
    """For one block of rows."""

    def __init__(self, encoder: Encoder, cells: Cells) -> None:
        self._cells, self._indicators = cells, encoder.indicators
        self._tallies = encoder.rarity.tallies if encoder.rarity else []
        self._periods = encoder.rarity.periods if encoder.rarity else []
        self._counts = [tally.look_up(cells) for tally in self._tallies]
        self._codes = [
            (tally.subject.codes(cells), (tally.partner or tally.subject).codes(cells))
            for tally in self._tallies
        ]

    def word(self, row: int, findings: list[int], first: int) -> dict[int, str]:
        """A clause for each finding that is about a new column. Signals count from ``first``."""
        clauses: dict[int, str] = {}
        named: set[tuple[str, int]] = set()
        for finding in findings:
            signal = finding - first
            if signal >= len(self._tallies):
                clauses[finding] = self._other(row, signal - len(self._tallies))
                continue
            tally = self._tallies[signal]
            facets = {(f.kind, f.column) for f in (tally.subject, tally.partner) if f}
            if not facets & named:
                clauses[finding] = self._rare(row, signal, tally)
                named |= facets
        return clauses

    def _rare(self, row: int, signal: int, tally: Tally) -> str:
        count, total = (int(column[row]) for column in self._counts[signal])
        code, partner_code = (int(column[row]) for column in self._codes[signal])
        subject, seen = self._cite(tally.subject, row, code), f"{count:,} of {total:,} rows"
        if tally.subject.kind == "weekday":
            return f"{subject} is a {_WEEKDAYS[code]}, which is rare ({seen})"
        if tally.subject.kind == "hour":
            return f"{subject} is at a rare hour ({seen})"
        if tally.partner is None:
            return f"{subject} is rare ({seen})" if count else f"{subject} was not seen in training"
        feature = self._cells.schema.categories[tally.subject.column]
        usual = feature.spell(tally.usual_beside(partner_code))
        beside = self._cite(tally.partner, row, partner_code)
        return f"{subject} is rare for {beside} ({seen}; most often {usual})"

    def _other(self, row: int, signal: int) -> str:
        schema = self._cells.schema
        if signal >= len(self._periods):
            column, code = self._indicators[signal - len(self._periods)]
            return f"{schema.categories[column].cite(code)} is common among the known anomalies"
        date = schema.dates[self._periods[signal]]
        seconds = self._cells.dates[row, self._periods[signal]]
        period = " to ".join(date.spell(end, time=False) for end in (date.early, date.late))
        side = "late" if seconds > date.late else "early"
        return f"{date.cite(seconds)} is {side} (typically {period})"

    def _cite(self, facet: Facet, row: int, code: int) -> str:
        cells, schema = self._cells, self._cells.schema
        if facet.kind == "group" and schema.group:
            return schema.group.cite(code)
        if facet.kind == "category":
            return schema.categories[facet.column].cite(code)
        if facet.kind == "band":
            return schema.numbers[facet.column].cite(cells.numbers[row, facet.column])
        return schema.dates[facet.column].cite(cells.dates[row, facet.column])
