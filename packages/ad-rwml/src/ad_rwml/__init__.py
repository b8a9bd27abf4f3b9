"""Neural anomaly detectors for time series: DeepAnT, RW, RW-1 and AutoCEGAR."""

from typing import TYPE_CHECKING

from ad_core import lazy_exports

if TYPE_CHECKING:
    from ._autocegar import AutoCEGAR
    from ._deepant import DeepAnT
    from ._rw import RW, RW1
else:
    __getattr__ = lazy_exports(
        __name__, {"AutoCEGAR": "._autocegar", "DeepAnT": "._deepant", "RW": "._rw", "RW1": "._rw"}
    )

__all__ = ["RW", "RW1", "AutoCEGAR", "DeepAnT"]
