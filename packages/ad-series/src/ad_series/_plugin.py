"""The entry point: names the detectors without importing them."""

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, summary, class_name in (
        ("auto-series", "The default for time series: forecasts and windows", "AutoSeries"),
        ("forecast", "Error of a linear forecast from the past", "Forecast"),
        ("window", "Distance from each window to the nearest usual one", "Window"),
    ):
        yield DetectorSpec(
            name, "series", summary, f"ad_series:{class_name}", needs_train_scores=False
        )
