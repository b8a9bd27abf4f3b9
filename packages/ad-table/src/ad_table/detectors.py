"""Build the detector that a job asks for."""

from collections.abc import Mapping
from typing import Any

import ad_core
from ad_core import params
from ad_table.errors import InputError

_DEFAULT: tuple[str, dict[str, Any]] = ("auto", {})
_DEFAULT_WITH_KNOWN: tuple[str, dict[str, Any]] = ("auto-labelled", {})


def choose_detector(
    name: str | None, settings: Mapping[str, Any], contamination: float | str | None, known: bool
) -> tuple[str, dict[str, Any], ad_core.Detector]:
    """The detector's name, the settings that differ from its own defaults, and the detector."""
    name, presets = (name, {}) if name else _DEFAULT_WITH_KNOWN if known else _DEFAULT
    settings = {**presets, **settings}
    if contamination is not None:
        settings["contamination"] = contamination
    try:
        params.check_contamination(settings.get("contamination", "auto"))
        detector = ad_core.create(name, **settings)
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from error
    if detector.kind == "series":
        raise InputError(f"{name} is for time series; choose a table detector from `ad list`")
    if detector.kind == "labelled" and not known:
        raise InputError(f"{name} learns from known anomalies; name them with --known COL[=VALUE]")
    if "random_state" in detector.get_params(deep=False) and "random_state" not in settings:
        detector.set_params(random_state=0)  # so that a run repeats
    return name, settings, detector
