"""The conformance checks that PyOD's own numbers fail, at each model's default parameters.

A waived check that passes is an error too, so `check_detector` tells when this needs an update.
"""

from __future__ import annotations

from pyod.version import __version__ as pyod_version

_REASONS = {
    "shift_and_scale": "depends on the units, or loses precision far from the origin",
    "array_types": "cannot rank the rows of a single column",
    "same_seed": "cannot be fitted on this check's table",
    "saved_state": "cannot be fitted on this check's table",
    "explanation": "cannot score the small or repetitive batches that explain needs",
    "gaussian_noise": "gives noise a long tail of high scores",
    "extreme_value": "does not score a very far value well above the training rows",
    "constant_column": "takes little notice of a constant column",
    "twin_columns": "takes little notice when two equal columns disagree",
    "distant_rows": "scores some ordinary rows as high as distant ones",
    "batch_independence": "scores a row against the rest of its batch",
    "training_scores": "takes a training row that is scored again as its own neighbour",
    "degenerate_tables": "gives no sane score to repeated rows, or to fewer rows than columns",
    "broken_correlation": "scores the ends of the line above the row that is off it",
    "tied_rows": "does not tell a small group of equal rows from a large one",
    "scikit_learn": "breaks some of scikit-learn's rules, as on tiny tables or subsets of rows",
}
_NO_SEPARATION = "; it also refuses a table whose clusters are all of about one size"

#: Measured with PyOD 3.6.
_FAILED = {
    "ABOD": (
        "extreme_value constant_column twin_columns training_scores degenerate_tables tied_rows "
        "scikit_learn"
    ),
    "CBLOF": (
        "shift_and_scale same_seed saved_state explanation gaussian_noise extreme_value "
        "constant_column batch_independence degenerate_tables broken_correlation scikit_learn"
    ),
    "CD": (
        "shift_and_scale array_types gaussian_noise constant_column batch_independence "
        "degenerate_tables scikit_learn"
    ),
    "COF": "explanation constant_column batch_independence degenerate_tables scikit_learn",
    "COPOD": (
        "extreme_value constant_column twin_columns batch_independence broken_correlation "
        "scikit_learn"
    ),
    "ECOD": (
        "extreme_value constant_column twin_columns batch_independence broken_correlation "
        "scikit_learn"
    ),
    "GMM": "shift_and_scale scikit_learn",
    "HBOS": "shift_and_scale extreme_value constant_column twin_columns broken_correlation",
    "HDBSCAN": (
        "extreme_value constant_column twin_columns distant_rows broken_correlation tied_rows"
    ),
    "IForest": "shift_and_scale extreme_value constant_column twin_columns broken_correlation",
    "INNE": "shift_and_scale extreme_value constant_column twin_columns scikit_learn",
    "KDE": "shift_and_scale constant_column broken_correlation",
    "KNN": "constant_column training_scores tied_rows scikit_learn",
    "KPCA": "shift_and_scale distant_rows broken_correlation tied_rows scikit_learn",
    "LMDD": (
        "gaussian_noise constant_column twin_columns batch_independence broken_correlation "
        "scikit_learn"
    ),
    "LODA": "extreme_value constant_column twin_columns broken_correlation",
    "LOF": "gaussian_noise training_scores degenerate_tables scikit_learn",
    "MCD": "shift_and_scale constant_column twin_columns degenerate_tables tied_rows",
    "OCSVM": (
        "shift_and_scale extreme_value constant_column twin_columns broken_correlation scikit_learn"
    ),
    "PCA": "constant_column twin_columns broken_correlation",
    "QMCD": "extreme_value constant_column twin_columns broken_correlation tied_rows",
    "ROD": (
        "extreme_value constant_column twin_columns batch_independence broken_correlation "
        "tied_rows scikit_learn"
    ),
    "Sampling": "constant_column broken_correlation tied_rows scikit_learn",
    "SOD": (
        "array_types explanation gaussian_noise twin_columns batch_independence tied_rows "
        "scikit_learn"
    ),
    "SOS": (
        "shift_and_scale extreme_value constant_column twin_columns batch_independence "
        "degenerate_tables tied_rows scikit_learn"
    ),
}

#: For each earlier major release (measured with 1.1.0 and 2.0.5), the checks that go the other way.
_REVERSED = {
    "1": {
        "CBLOF": (
            "batch_independence explanation extreme_value same_seed saved_state shift_and_scale"
        ),
        "GMM": "scikit_learn",
        "KPCA": "constant_column distant_rows extreme_value scikit_learn twin_columns",
        "LODA": "distant_rows",
        "OCSVM": "scikit_learn",
        "PCA": "degenerate_tables scikit_learn",
        "QMCD": "batch_independence degenerate_tables explanation scikit_learn",
        "SOD": "degenerate_tables",
        "SOS": "explanation",
    },
    "2": {
        "CBLOF": (
            "batch_independence explanation extreme_value same_seed saved_state shift_and_scale"
        ),
        "LODA": "distant_rows",
        "PCA": "degenerate_tables scikit_learn",
        "SOD": "degenerate_tables",
        "SOS": "explanation",
    },
}

#: KPCA rebuilds two distinct rows exactly, so its scores of them are rounding errors.
UNSTEADY = {"KPCA": ("tied_rows",)}


def waivers_of(name: str) -> dict[str, str]:
    """The checks that PyOD's model `name` fails, each with the reason."""
    reversed_here = _REVERSED.get(pyod_version.split(".")[0], {}).get(name, "")
    failed = set(_FAILED[name].split()) ^ set(reversed_here.split())
    note = _NO_SEPARATION if name == "CBLOF" else ""
    return {check: f"PyOD's {name} {_REASONS[check]}{note}." for check in sorted(failed)}
