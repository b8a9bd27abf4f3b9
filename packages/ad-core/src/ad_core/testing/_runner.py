"""Which checks apply to which detector, and what it may waive."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from .._by_name import create
from .._detector import Detector
from .._registry import KINDS
from . import _by_kind, _every_kind
from ._scikit_learn import scikit_learn
from ._subject import Subject


class ConformanceError(AssertionError):
    """A detector breaks the contract."""


class _Check(NamedTuple):
    run: Callable[[Subject], None]
    kinds: tuple[str, ...] = KINDS
    #: "method": where the method's definition rules it out. "bridge": only to keep another
    #: library's scores. "nobody": never.
    waived_by: str = "bridge"


_TABLES = ("unsupervised", "labelled")
_CHECKS = {
    check.run.__name__: check
    for check in (
        _Check(_every_kind.shift_and_scale),
        _Check(_every_kind.column_names, waived_by="nobody"),
        _Check(_every_kind.array_types),
        _Check(_every_kind.bad_input, waived_by="nobody"),
        _Check(_every_kind.same_seed),
        _Check(_every_kind.saved_state),
        _Check(_every_kind.explanation),
        _Check(_every_kind.gaussian_noise, waived_by="method"),
        _Check(_every_kind.extreme_value, waived_by="method"),
        _Check(_every_kind.constant_column, waived_by="method"),
        _Check(_every_kind.twin_columns, waived_by="method"),
        _Check(_by_kind.distant_rows, _TABLES),
        _Check(_by_kind.batch_independence, _TABLES),
        _Check(_by_kind.training_scores, _TABLES),
        _Check(_by_kind.degenerate_tables, _TABLES),
        _Check(_by_kind.broken_correlation, ("unsupervised",), waived_by="method"),
        _Check(_by_kind.tied_rows, ("unsupervised",), waived_by="method"),
        _Check(_by_kind.few_known, ("labelled",)),
        _Check(_by_kind.spike, ("series",)),
        _Check(_by_kind.chunks, ("series",)),
        _Check(scikit_learn),
    )
}


def check_names(kind: str) -> list[str]:
    """The checks that apply to detectors of ``kind``."""
    return [name for name, check in _CHECKS.items() if kind in check.kinds]


def _check_waivers(detector: Detector) -> None:
    allowed = {"method", "bridge"} if detector.keeps_foreign_scores else {"method"}
    for name, reason in detector.waived_checks.items():
        if name not in check_names(detector.kind):
            raise ConformanceError(
                f"{name}: is waived, but is no check of {detector.kind} detectors"
            )
        if _CHECKS[name].waived_by not in allowed:
            raise ConformanceError(f"{name}: cannot be waived")
        if not reason.strip():
            raise ConformanceError(f"{name}: is waived without a reason")


def run_check(detector: Detector, name: str) -> None:
    """Run one check. It must pass or, if the detector waives it, fail."""
    _check_waivers(detector)
    if name not in check_names(detector.kind):
        raise ValueError(f"{name!r} is not one of {check_names(detector.kind)}")
    waived = name in detector.waived_checks
    try:
        _CHECKS[name].run(Subject(detector))
    except Exception as error:
        is_verdict = isinstance(error, AssertionError)
        # A waiver excuses a wrong answer, not a crash, unless the code is another library's.
        if not (waived and (is_verdict or detector.keeps_foreign_scores)):
            cause = str(error) if is_verdict else f"{type(error).__name__}: {error}"
            raise ConformanceError(f"{name}: {cause}") from error
    else:
        if waived and name not in detector.unsteady_checks:
            raise ConformanceError(f"{name}: is waived, but passes; remove the waiver")


def check_detector(detector: Detector | type[Detector] | str) -> None:
    """Run every check on a detector, a class or a registered name; report all the failures.

    The detector's parameters are kept, except ``random_state`` and ``contamination``, so a slow
    one can be checked with lighter settings.

    Every kind of detector gets these checks:

    - `shift_and_scale`: adding 1e9, or multiplying by 1e-9, keeps the ranking.
    - `column_names`: reordered or renamed columns give an error that names them.
    - `array_types`: one column, float32, integers, read-only and Fortran arrays work, untouched.
    - `bad_input`: NaN, infinity, no rows, a wrong width, a bad parameter and no fit give named
      errors.
    - `same_seed`: one seed gives one result, at any thread count.
    - `saved_state`: the state is plain, and restores the scores and explanations, with or without
      its training scores. So does a pickle.
    - `explanation`: `explain` is finite.
    - `gaussian_noise`, `extreme_value`, `constant_column` and `twin_columns`, which a method may
      waive; docs/plugins.md describes them.
    - `scikit_learn`: `check_estimator`, less `RULED_OUT_BY_KIND`. scikit-learn 0.20 demands that
      exactly 10% be flagged; as in its later releases, that is excused when scores tie at the cut.

    Detectors for tables also get these:

    - `distant_rows`: planted rows rank first.
    - `batch_independence`: a row has one score, alone or in any batch.
    - `training_scores`: the training table scores as `train_scores_`.
    - `degenerate_tables`: 60 copies of a row, or fewer rows than columns, score sanely.
    - if unsupervised, `broken_correlation` and `tied_rows`, which a method may waive too.
    - if labelled, `few_known`: 1, 3 or 10 known anomalies fit on 20 seeds, and probabilities lie in
      [0, 1].

    Detectors for series get `spike` (the peak score lies at a planted spike) and `chunks` (chunks
    with the declared overlap score as the whole).
    """
    subject: Any = create(detector) if isinstance(detector, str) else detector
    if isinstance(subject, type):
        subject = subject()
    _check_waivers(subject)
    failures = []
    for name in check_names(subject.kind):
        try:
            run_check(subject, name)
        except ConformanceError as failure:
            failures.append(failure)
    if failures:
        lines = "".join(f"\n  {failure}" for failure in failures)
        raise ConformanceError(f"{subject!r} breaks the contract:{lines}") from failures[0]
