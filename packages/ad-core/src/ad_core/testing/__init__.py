"""The conformance suite: what every detector must survive, ours and anyone's."""

from ._runner import ConformanceError, check_detector, check_names, run_check
from ._scikit_learn import RULED_OUT_BY_KIND

__all__ = ["RULED_OUT_BY_KIND", "ConformanceError", "check_detector", "check_names", "run_check"]
