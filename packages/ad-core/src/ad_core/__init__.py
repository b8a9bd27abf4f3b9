"""The estimator contract and the registry that every ad detector shares."""

from typing import TYPE_CHECKING

from ._errors import NewerStateError, RegistryError, SeriesTooShortError, StateError
from ._lazy import lazy_exports
from ._progress import progress_to, report_progress
from ._registry import (
    BrokenPlugin,
    BrokenPluginWarning,
    DetectorSpec,
    broken_plugins,
    get_spec,
    hookimpl,
    list_detectors,
    plugin_checks,
    registered_name,
)

if TYPE_CHECKING:
    from ._by_name import create, restore
    from ._calibrated import Calibrated
    from ._detector import Detector
    from ._kinds import LabelledDetector, SeriesDetector, UnsupervisedDetector
    from ._validation import as_table
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Calibrated": "._calibrated",
            "Detector": "._detector",
            "LabelledDetector": "._kinds",
            "SeriesDetector": "._kinds",
            "UnsupervisedDetector": "._kinds",
            "as_table": "._validation",
            "create": "._by_name",
            "restore": "._by_name",
        },
    )

__all__ = [
    "BrokenPlugin",
    "BrokenPluginWarning",
    "Calibrated",
    "Detector",
    "DetectorSpec",
    "LabelledDetector",
    "NewerStateError",
    "RegistryError",
    "SeriesDetector",
    "SeriesTooShortError",
    "StateError",
    "UnsupervisedDetector",
    "as_table",
    "broken_plugins",
    "create",
    "get_spec",
    "hookimpl",
    "lazy_exports",
    "list_detectors",
    "plugin_checks",
    "progress_to",
    "registered_name",
    "report_progress",
    "restore",
]
