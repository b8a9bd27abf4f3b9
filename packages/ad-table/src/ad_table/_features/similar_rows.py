"""What rows with a similar partner value really hold, so that "typically about" is true.

A relation is a straight line, and real columns bend, step and wrap around. So at a few places along
each line, the rows nearest to that place say how far off it they usually are.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from ad_table._features.relations import Relation, row_quantiles
from ad_table._saved import saved
from ad_table._schema.number_feature import NumberFeature, on_their_scales, sample_rows

_NEAREST, _PLACES = 50, 48
_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 1_000_000, 2_000


@saved("similar rows", "lines", "offsets")
@dataclass(frozen=True)
class SimilarRows:
    """``lines`` has a column and its partner in each row.

    ``offsets`` is (lines, 4, places): the partner's value there, then the low end, the middle and
    the high end of the column's offset from the line.
    """

    lines: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(
        cls, features: list[NumberFeature], values: np.ndarray, relations: list[list[Relation]]
    ) -> "SimilarRows | None":
        by_partner: dict[int, list[tuple[int, Relation]]] = {}
        for column, own in enumerate(relations):
            for line in own:
                by_partner.setdefault(line.partner, []).append((column, line))
        if not by_partner:
            return None
        most = max(_SAMPLE_CELLS // len(features), _FEWEST_SAMPLE_ROWS)
        columns = on_their_scales(features, values[sample_rows(len(values), most)]).T.copy()
        places = min(_PLACES, max(3, len(values) // _NEAREST))
        # The places crowd towards the ends, where values are sparse and most findings lie.
        shares = (1 - np.cos(np.linspace(0, np.pi, places))) / 2
        lines, offsets = [], []
        for partner, own_lines in by_partner.items():
            order = np.argsort(x := columns[partner])[: np.count_nonzero(~np.isnan(x))]
            size = min(_NEAREST, max(len(order) // 3, 1))
            rows = order[
                np.rint(shares * (len(order) - size)).astype(int)[:, None] + np.arange(size)
            ]
            for column, line in own_lines:
                band = row_quantiles(
                    columns[column][rows] - line.expected(x[rows]), [0.05, 0.5, 0.95]
                )
                lines.append((column, partner))
                offsets.append([x[rows[:, size // 2]], *band.T])
        return cls(np.array(lines), np.array(offsets))

    def near(self, column: int, line: Relation, at: float) -> tuple[float, float, float] | None:
        """The low end, middle and high end of the column where its partner is ``at``.

        It is None beyond the places, and where the two places around ``at`` disagree.
        """
        places, *band = self.offsets[self._numbers[column, line.partner]]
        if not places[0] <= at <= places[-1]:
            return None
        low, middle, high = (float(np.interp(at, places, offsets)) for offsets in band)
        right = int(np.searchsorted(places, at))
        around, slack = slice(max(right - 1, 0), right + 1), line.tolerance / 20
        if not band[0][around].max() - slack <= middle <= band[2][around].min() + slack:
            return None
        on_line = line.expected(at)
        return on_line + low, on_line + middle, on_line + high

    @cached_property
    def _numbers(self) -> dict[tuple[int, ...], int]:
        return dict(zip(map(tuple, self.lines.tolist()), count()))
