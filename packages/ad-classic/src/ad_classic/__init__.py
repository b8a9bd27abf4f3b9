"""The standard anomaly detectors, made fast.

The parts that other plugins may build on are in `trees`, `neighbors`, `duplicates` and `compiling`.

Unlike PyOD's, each detector adds a *departure* to the score of a new row that breaks what held in
every training row. It is the sum of log(1 + gap / unit) over these gaps:

- beyond a column's training range, in units of that range (`iforest`, `ecod`, `copod`, `hbos` and
  `loda` only);
- from a constant column's value, in thousandths of the narrowest other range;
- between two columns that were always equal, in thousandths of their range.

The score rises by the departure times the range of the training scores. `iforest` instead shortens
the path by the factor exp(-departure), so it stays within (0, 1].
"""

from typing import TYPE_CHECKING

from ad_core import lazy_exports

if TYPE_CHECKING:
    from ._cblof import CBLOF
    from ._histogram_detectors import HBOS, LODA
    from ._iforest import IsolationForest
    from ._neighbor_detectors import KNN, LocalOutlierFactor
    from ._ocsvm import OneClassSVM
    from ._tails import COPOD, ECOD
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "CBLOF": "._cblof",
            "COPOD": "._tails",
            "ECOD": "._tails",
            "HBOS": "._histogram_detectors",
            "IsolationForest": "._iforest",
            "KNN": "._neighbor_detectors",
            "LODA": "._histogram_detectors",
            "LocalOutlierFactor": "._neighbor_detectors",
            "OneClassSVM": "._ocsvm",
        },
    )

__all__ = [
    "CBLOF",
    "COPOD",
    "ECOD",
    "HBOS",
    "KNN",
    "LODA",
    "IsolationForest",
    "LocalOutlierFactor",
    "OneClassSVM",
]
