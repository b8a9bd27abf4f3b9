"""Build the detector that a job asks for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ad_core
from ad_core import params
from ad_table._errors import InputError

# `auto` alone has a nearer fence. Here other checks name the plain errors, and a row that is only
# unusual must be more so to ask for a person's time.
_FENCE_REACH = 3.0


def choose_detector(
    name: str | None,
    settings: Mapping[str, Any],
    contamination: float | str | None,
    *,
    known: bool,
    timed: bool,
    clean: bool,
) -> tuple[str, dict[str, Any], ad_core.Detector]:
    """The detector's name, the settings that the user gave, and the detector.

    ``clean`` says that the training rows are all normal.
    """
    if name is not None and not isinstance(name, str):
        raise InputError(
            f'detector takes a name, such as "knn", not a {type(name).__name__}; '
            "give its parameters as set={...}"
        )
    name = name or ("auto-series" if timed else "auto-labelled" if known else "auto")
    settings = dict(settings)
    if contamination is not None:
        settings["contamination"] = _share(contamination)
    try:
        params.check_contamination(settings.get("contamination", "auto"))
        detector = ad_core.create(name, **settings)
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from error
    if timed and detector.kind != "series":
        raise InputError(
            f"{name} ignores the order of the rows; drop --time, or choose a series detector "
            "from `ad list`"
        )
    if detector.kind == "labelled" and not known:
        raise InputError(f"{name} learns from known anomalies; name them with --known COL[=VALUE]")
    presets = {"random_state": 0} | ({"training": "clean"} if clean else {})  # a run repeats
    open_to_us = detector.get_params(deep=False).keys() - settings.keys()
    detector.set_params(**{key: presets[key] for key in presets if key in open_to_us})
    if hasattr(detector, "fence_reach"):
        detector.fence_reach = _FENCE_REACH
    return name, settings, detector


def _share(given: float | str) -> float | str:
    """
    >>> _share("2%"), _share("0.5"), _share("auto")
    (0.02, 0.5, 'auto')
    """
    if not isinstance(given, str) or given == "auto":
        return given
    try:
        return float(given[:-1]) / 100 if given.endswith("%") else float(given)
    except ValueError:
        raise InputError(f"--contamination takes 0.01, 1% or auto, not {given!r}") from None


@contextmanager
def refusals_of(name: str) -> Iterator[None]:
    """A detector refuses a parameter or a table with a ValueError, which the user can mend."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name}: {' '.join(str(error).split())}") from error
