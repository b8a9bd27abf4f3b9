"""Files and data frames in; anomaly scores and reasons out."""

from typing import TYPE_CHECKING

from ad_core import lazy_exports
from ad_table.errors import InputError
from ad_table.wording import counted

if TYPE_CHECKING:
    from ad_table.columns.survey import ColumnUse
    from ad_table.grading import Grade
    from ad_table.job import SavedModel, detect, load, score
    from ad_table.outcomes import Event, Timeline
    from ad_table.ranking import Comparison, rank
    from ad_table.result import Counts, Result, Suspect
    from ad_table.verdicts import Standing
else:
    # Lazy, so that the command can name InputError without loading polars or numpy.
    __getattr__ = lazy_exports(
        __name__,
        {
            "ColumnUse": ".columns.survey",
            "Grade": ".grading",
            "Result": ".result",
            "Suspect": ".result",
            "Counts": ".result",
            "Standing": ".verdicts",
            "SavedModel": ".job",
            "load": ".job",
            "detect": ".job",
            "score": ".job",
            "Event": ".outcomes",
            "Timeline": ".outcomes",
            "Comparison": ".ranking",
            "rank": ".ranking",
        },
    )

__all__ = [
    "ColumnUse",
    "Comparison",
    "Counts",
    "Event",
    "Grade",
    "InputError",
    "Result",
    "SavedModel",
    "Standing",
    "Suspect",
    "Timeline",
    "counted",
    "detect",
    "load",
    "rank",
    "score",
]
