"""What a monitor has learned, as it is saved."""

from dataclasses import dataclass, field
from typing import Any

import ad_series
from ad_table._saved import saved
from ad_table._series.live.times import TimeReader
from ad_table._series.live.values import ValueReader


@saved("monitor", "by", "times", "values", "series", "watcher")
@dataclass
class MonitorState:
    """``series`` has each one's group and column, in the order of the ``watcher``'s own state."""

    by: list[str]
    times: TimeReader = field(default_factory=TimeReader)
    values: ValueReader = field(default_factory=ValueReader)
    series: list[list[Any]] = field(default_factory=list)
    watcher: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.watcher, dict):  # as it is loaded, so that damage is reported as such
            self.watcher = ad_series.Watcher.from_state(self.watcher)
            if [column for _, column in self.series] != self.watcher.names:
                raise ValueError("its series do not fit together")
