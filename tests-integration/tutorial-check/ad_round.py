from dataclasses import dataclass

import numpy as np

import ad_core
import ad_table


def is_round(values):
    return (values != 0) & (values % 100 == 0)


@ad_table.saved("round amounts", "columns")
@dataclass(frozen=True)
class RoundAmounts(ad_table.CellCheck):
    """Finds whole hundreds in a column that has cents. It fails where fees are fixed."""

    columns: list[str]

    @classmethod
    def learn(cls, training):
        columns = [
            name
            for name in training.sample.number_columns
            if np.mean(training.sample.number(name) % 1 > 0) > 0.9
        ]
        return cls(columns) if columns else None

    def find(self, rows):
        for name in self.columns:
            cells = rows.text(name)

            def describe(row, name=name, cells=cells):
                return None, f"{name} {cells[row]} is a round amount"

            suspects = np.flatnonzero(is_round(rows.number(name)))
            yield ad_table.Findings("round", name, suspects, 1.5, describe)


@ad_core.hookimpl
def ad_checks():
    yield RoundAmounts
