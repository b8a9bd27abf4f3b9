"""scikit-learn's own estimator checks, less those that a kind rules out."""

from __future__ import annotations

import warnings
from typing import Mapping
from unittest import SkipTest

from .. import compat
from ._subject import Subject, expect

_OTHER_LABELS = "it passes labels other than 0 and 1, which a labelled detector refuses"
_NO_LABELS = "it fits without labels"
_ORDER = "a step's score depends on its neighbours"
_ONE_CHANNEL = "a one-dimensional input is one channel, not a mistake"

#: For each kind, the checks of ``check_estimator`` that the kind itself rules out, and why.
RULED_OUT_BY_KIND: Mapping[str, Mapping[str, str]] = {
    "unsupervised": {},
    "labelled": {
        **dict.fromkeys(
            [
                "check_classifier_data_not_an_array",
                "check_dict_unchanged",
                "check_dont_overwrite_parameters",
                "check_dtype_object",
                "check_estimators_dtypes",
                "check_estimators_fit_returns_self",
                "check_estimators_overwrite_params",
                "check_f_contiguous_array_estimator",
                "check_fit2d_1feature",
                "check_fit2d_predict1d",
                "check_fit_score_takes_y",
                "check_methods_sample_order_invariance",
                "check_methods_subset_invariance",
                "check_n_features_in_after_fitting",
                "check_positive_only_tag_during_fit",
                "check_readonly_memmap_input",
            ],
            _OTHER_LABELS,
        ),
        "check_outliers_fit_predict": _NO_LABELS,
        "check_outliers_train": _NO_LABELS,
    },
    "series": {
        "check_fit1d": _ONE_CHANNEL,
        "check_fit2d_predict1d": _ONE_CHANNEL,
        "check_methods_sample_order_invariance": _ORDER,
        "check_methods_subset_invariance": _ORDER,
    },
}


def scikit_learn(subject: Subject) -> None:
    """scikit-learn's ``check_estimator`` passes."""
    # Its outlier checks expect some rows of clean blobs to be flagged, so they need a share.
    detector = subject.make(contamination=0.1)
    if subject.kind == "series" and "window" in detector.get_params():
        # Its tables have as few as ten rows.
        detector.set_params(window=getattr(detector, "smallest_window", 1))
    failures = []
    for name, check in compat.estimator_checks(detector):
        if name in RULED_OUT_BY_KIND[subject.kind]:
            continue
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                check()
        except SkipTest:  # scikit-learn's own verdict that a check does not apply here
            continue
        except Exception as error:
            if compat.is_unmeetable_share(name, error, detector):
                continue
            failures.append(f"{name}: {type(error).__name__}: {str(error).strip()[:300]}")
    expect(not failures, "\n    ".join(["these fail:", *failures]))
