"""For labelled detectors that end in a weighted classifier.

Class 0 is the normal class, and every other class is a kind of anomaly. The classifiers named
"logistic" and "svm" are kept as plain arrays. Any other is the user's own estimator, and is kept
as it is.
"""

from ._detector import ClassifierDetector, waivers
from ._models import (
    NAMES,
    check_classifier,
    fit_classifier,
    gives_probabilities,
    margins,
    seeded_clone,
)
from ._pattern import SHORTLIST, SIGNIFICANCE, stand_apart
from ._sampling import thin

__all__ = [
    "NAMES",
    "SHORTLIST",
    "SIGNIFICANCE",
    "ClassifierDetector",
    "check_classifier",
    "fit_classifier",
    "gives_probabilities",
    "margins",
    "seeded_clone",
    "stand_apart",
    "thin",
    "waivers",
]
