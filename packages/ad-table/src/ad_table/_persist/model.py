"""A fitted job: all that it takes to score and explain a later file."""

from dataclasses import dataclass, field
from typing import Any

from ad_table._checks.cleared import Cleared
from ad_table._checks.table_model import TableModel
from ad_table._drift.profile import Profile
from ad_table._saved import saved
from ad_table._schema.cells import Schema
from ad_table._schema.times import TimeColumn
from ad_table._series.fitted import SeriesModel


@saved(
    "model", "detector_name", "settings", "schema", "id_column", "time", "fit", "profile", "cleared"
)
@dataclass(frozen=True)
class Model:
    """``settings`` are the detector's, as far as the user gave them."""

    detector_name: str
    settings: dict[str, Any]
    schema: Schema
    id_column: str | None
    time: TimeColumn | None
    fit: TableModel | SeriesModel
    profile: Profile | None = None  # a series has none, and nor has a model of format 1
    cleared: Cleared = field(default_factory=Cleared)
