"""Files and data frames in; anomaly scores and reasons out."""

from typing import TYPE_CHECKING

from ad_core import lazy_exports
from ad_table._errors import InputError
from ad_table._saved import saved
from ad_table._wording import counted

_EXPORTS = {
    "._checks.base": ["CellCheck", "Check", "Findings", "Training"],
    "._schema.partition": ["Partition"],
    "._engine.detector_ranking": ["Comparison", "rank"],
    "._engine.grading": ["Grade"],
    "._engine.score_store": ["Standing"],
    "._schema.survey": ["ColumnUse"],
    "._series.events": ["Event"],
    "._series.timeline": ["Timeline"],
    ".api": ["SavedModel", "detect", "load", "score"],
    ".estimator": ["TableDetector"],
    ".monitor": ["Monitor", "watch"],
    ".result": ["Counts", "Result", "Suspect"],
}

if TYPE_CHECKING:
    from ad_table._checks.base import CellCheck, Check, Findings, Training
    from ad_table._engine.detector_ranking import Comparison, rank
    from ad_table._engine.grading import Grade
    from ad_table._engine.score_store import Standing
    from ad_table._schema.partition import Partition
    from ad_table._schema.survey import ColumnUse
    from ad_table._series.events import Event
    from ad_table._series.timeline import Timeline
    from ad_table.api import SavedModel, detect, load, score
    from ad_table.estimator import TableDetector
    from ad_table.monitor import Monitor, watch
    from ad_table.result import Counts, Result, Suspect
else:
    # Lazy, so that the command can name InputError without loading polars or numpy.
    __getattr__ = lazy_exports(__name__, {n: at for at, names in _EXPORTS.items() for n in names})

__all__ = [
    "CellCheck",
    "Check",
    "ColumnUse",
    "Comparison",
    "Counts",
    "Event",
    "Findings",
    "Grade",
    "InputError",
    "Monitor",
    "Partition",
    "Result",
    "SavedModel",
    "Standing",
    "Suspect",
    "TableDetector",
    "Timeline",
    "Training",
    "counted",
    "detect",
    "load",
    "rank",
    "saved",
    "score",
    "watch",
]
