"""Neural anomaly detectors for time series: DeepAnT, RW, RW-1 and AutoCEGAR.

They share one network: two rounds of convolution (3 taps; 32, then 40 channels), ReLU and max-pool
2, then the mean over time, a hidden layer of 40, and one output for each channel and step of the
horizon. As published, the pools round down: unless ``window`` is 2 more than a multiple of 4, up to
3 of the newest steps in each window are ignored. A window under 10 steps drops the pools, and under
5, taps. Fitting needs ``window + horizon`` steps, and ``DeepAnT`` a quarter more for validation. A
loss that diverges raises a ``ValueError``.

For speed, a batch is 8 random stretches of neighbouring windows in place of as many random windows,
batches are evenly filled, and dropout masks are read from a table drawn once. One thread is used
per 100 channels, up to ``n_jobs``, since more would be slower.

``device="auto"`` takes a GPU when steps * epochs * (channels + 110) reaches 50 million, an estimate
from the CPU's speed alone, and when torch can use it, which it cannot in a forked process. Fitting
and scoring choose separately. On a GPU the training step is captured once as a CUDA graph and
replayed. Plain steps take over with a gate of your own, with torch before 2.1, and when a capture
or a replay fails. The tests imitate all this on the CPU; it has never run on a GPU.
"""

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
