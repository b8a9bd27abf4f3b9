"""The faults of ADOA, KADOA and the positive-unlabelled methods."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from ad_bench import format_seconds
from historical import adoa, kadoa, pu_biased_svm, pu_spy, pu_weighted_logistic
from historical.experiments.adoa_kadoa import LinearKADOA
from historical.report import timed
from historical.tables import adoa_table

from .data import Data
from .mending import change, error_of, mended

INTACT_CENTRES = ("np.sort(centres, axis=0)", "centres")
USE_BETA = ("np.median(scores), 45", "np.median(scores) if self.beta is None else self.beta, 45")
SPY_QUANTILE = (
    "classifier.predict_proba(positives[spies])[:, 1].min()",
    "np.quantile(classifier.predict_proba(positives[spies])[:, 1], 0.15)",
)


def _synthetic(data: Data, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X, known, truth = adoa_table(seed, data.shrink)
    return X[known], X[~known], truth


def _logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


def _failing_counts(call: Any) -> str:
    failing = [str(count) for count in range(1, 11) if error_of(call, count)]
    return f"of 1 to 10 known anomalies, it raises with {', '.join(failing) or 'none'}"


def kadoa_centres(data: Data) -> str:
    class Intact(LinearKADOA):
        centres = mended(adoa, INTACT_CENTRES).ADOA.centres

    aurocs = []
    for known, unlabelled, truth in data.labelled()[::3]:
        if len(np.unique(known, axis=0)) >= 8:  # else the clustering may crash
            models = (form(known, unlabelled, _logistic()) for form in (LinearKADOA, Intact))
            aurocs.append([roc_auc_score(truth, model.predict_proba()) for model in models])
    return f"AUROC {change(aurocs)} on {len(aurocs)} tables"


def kadoa_cost(data: Data) -> str:
    X = data.noise(1000, 12)
    models = (form(X[:20], X[20:], _logistic()) for form in (kadoa.KADOA, adoa.ADOA))
    slow, fast = (format_seconds(timed(model.predict_proba)[1]) for model in models)
    return f"{slow} on {len(X):,} x 12, where ADOA takes {fast}"


def beta_ignored(data: Data) -> str:
    known, unlabelled, _ = _synthetic(data)

    def normals(module: Any) -> str:
        models = (module.ADOA(known, unlabelled, None, beta=beta) for beta in (0.15, 0.2))
        return " and ".join(f"{np.sum(model.training_set()[1] == 0):,}" for model in models)

    return (
        f"β = 0.15 and β = 0.2 give {normals(adoa)} reliable normals → "
        f"{normals(mended(adoa, USE_BETA))}"
    )


def beta_search(data: Data) -> str:
    known, unlabelled, _ = _synthetic(data)
    lowest = adoa.ADOA(known, unlabelled, None).total_scores().min()
    at, above = (
        error_of(adoa.ADOA(known, unlabelled, None, alpha=alpha).training_set) or "no error"
        for alpha in (lowest, lowest + 1e-9)
    )
    return f"{at} with `alpha` at the lowest total score ({lowest:.2f} here); {above} just above it"


def adoa_few_known(data: Data) -> str:
    known = _synthetic(data)[0]
    return _failing_counts(lambda count: adoa.cluster_centres(known[:count]))


def adoa_equal_known(data: Data) -> str:
    repeated = [known for known, _, _ in data.labelled() if len(np.unique(known, axis=0)) < 8]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # k-means warns of each cluster that it cannot fill
        failures = sum(error_of(adoa.cluster_centres, known) is not None for known in repeated)
    return f"with ten known, it raises on {failures} of {len(data.labelled())} tables"


def _spy(module: Any, positives: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    spies = module.draw_spies(len(positives))
    return module.spy_probabilities(positives, unlabelled, spies, _logistic(), _logistic())


def spy_few_known(data: Data) -> str:
    known, unlabelled, _ = _synthetic(data)
    return _failing_counts(lambda count: _spy(pu_spy, known[:count], unlabelled))


def odd_spy(data: Data) -> str:
    """Half of the anomalies are known, since a quantile means nothing with a single spy."""
    forms = pu_spy, mended(pu_spy, SPY_QUANTILE)
    shares, aurocs = [], []
    for X, y, _ in data.samples:
        known = np.flatnonzero(y)[::2]
        if len(known) < 50:
            continue
        Z, spies = StandardScaler().fit_transform(X), pu_spy.draw_spies(len(known))
        sets = Z[known], np.delete(Z, known, axis=0)
        found = [len(form.reliable_negatives(*sets, spies, _logistic())) for form in forms]
        shares.append(np.divide(found, len(sets[1])))
        if all(found):
            aurocs.append([roc_auc_score(np.delete(y, known), _spy(f, *sets)) for f in forms])
    empty, median = np.sum(np.equal(shares, 0), axis=0), np.median(shares, axis=0)
    return (
        f"on {len(shares)} tables, the median share taken as reliable is {median[0]:.0%} → "
        f"{median[1]:.0%}; none is found on {empty[0]} → {empty[1]}; AUROC {change(aurocs)}"
    )


def svm_cost(data: Data) -> str:
    times = []
    for X in (data.noise(2000, 10), data.noise(8000, 10)):
        positives, unlabelled = np.split(X, [len(X) // 20])
        _, seconds = timed(pu_biased_svm.biased_svm_margins, positives + 0.5, unlabelled, 19, 1)
        times.append(f"{format_seconds(seconds)} for {len(X):,} rows")
    return ", ".join(times)


def misspelt_name(data: Data) -> str:
    known, unlabelled, _ = _synthetic(data)
    error = error_of(pu_weighted_logistic.run_script, known, unlabelled)
    return f"`{error}` in place of any result"


MEASURES = {
    "kadoa-centres": kadoa_centres,
    "adoa-beta-ignored": beta_ignored,
    "adoa-beta-search": beta_search,
    "adoa-few-known": adoa_few_known,
    "adoa-equal-known": adoa_equal_known,
    "kadoa-cost": kadoa_cost,
    "spy-few-known": spy_few_known,
    "spy-odd": odd_spy,
    "svm-cost": svm_cost,
    "logistic-name": misspelt_name,
}
