"""Benchmarks of ad's detectors against their peers."""

from .charts import Charts
from .data import CORPORA, DataFolder, Series, Table
from .limits import time_process, within_limits
from .markdown import format_ratio, format_seconds, markdown_table
from .protocols import auroc_and_ap, clean_training_rows, detector_from_spec, grade
from .study import Job, Result, Results, Setup, Study
from .timing import best_seconds, geometric_mean, measure, race, race_on

__all__ = [
    "CORPORA",
    "Charts",
    "DataFolder",
    "Job",
    "Result",
    "Results",
    "Series",
    "Setup",
    "Study",
    "Table",
    "auroc_and_ap",
    "best_seconds",
    "clean_training_rows",
    "detector_from_spec",
    "format_ratio",
    "format_seconds",
    "geometric_mean",
    "grade",
    "markdown_table",
    "measure",
    "race",
    "race_on",
    "time_process",
    "within_limits",
]
