"""Checks for tables, and for one kind alone."""

from __future__ import annotations

import numpy as np

from ._subject import Subject, expect, expect_same


def distant_rows(subject: Subject) -> None:
    """Planted, plainly distant rows rank first."""
    X = subject.table()
    labels = subject.labels(len(X))
    if labels is None:
        X[:4] = [[12, 14, -9, 13], [-13, -9, -14, 10], [9, -12, 13, 14], [10, -14, -13, -12]]
    else:  # beyond the known anomalies, so that a plain classifier can find them too
        X[:4] = X[labels == 1].mean(axis=0) + 1 + 0.3 * subject.random.standard_normal((4, 4))
    scores = subject.fit(X).train_scores_
    others = scores[4:] if labels is None else scores[4:][labels[4:] == 0]
    ahead = int(np.sum(others >= scores[:4].min()))
    expect(ahead == 0, f"{ahead} ordinary rows score as high as a planted one")


def batch_independence(subject: Subject) -> None:
    """A row gets one score: alone, in a batch, or repeated 300 times."""
    fitted, new = subject.fit(subject.table()), subject.table(100)
    in_batch = fitted.anomaly_score(new)
    alone = np.concatenate([fitted.anomaly_score(new[[row]]) for row in range(5)])
    expect_same(alone, in_batch[:5], "scoring a row alone")
    repeated = fitted.anomaly_score(np.repeat(new[:1], 300, axis=0))
    expect_same(repeated, np.full(300, in_batch[0]), "repeating a row")


def training_scores(subject: Subject) -> None:
    """Scoring the training table again gives ``train_scores_``."""
    X = subject.table()
    X[1] = X[0]
    fitted = subject.fit(X)
    expect_same(fitted.anomaly_score(X), fitted.train_scores_, "scoring the training table again")


def degenerate_tables(subject: Subject) -> None:
    """60 copies of one row, or fewer rows than columns, give finite and sane scores."""
    among_others = subject.table()
    among_others[:60] = np.median(among_others, axis=0)
    tables = {
        "60 copies of a row among others": among_others,
        "nothing but 60 copies of a row": np.tile(among_others[0], (60, 1)),
        "fewer rows than columns": subject.table(24, 40),
    }
    for what, X in tables.items():
        fitted = subject.fit(X)
        scores = np.r_[fitted.train_scores_, fitted.anomaly_score(X)]
        largest = np.abs(scores).max()
        expect(
            largest <= 1e4 * max(np.abs(np.median(scores)), 1), f"{what}: scores of {largest:.3g}"
        )
        if "copies" in what:
            expect_same(scores[:60], np.full(60, scores[0]), f"{what}: a row's position")


def broken_correlation(subject: Subject) -> None:
    """Among 500 points near y = x, (0.7, -0.7) ranks first."""
    x = subject.random.standard_normal(500)
    X = np.r_[[[0.7, -0.7]], np.c_[x, x + 0.05 * subject.random.standard_normal(500)]]
    scores = subject.fit(X).train_scores_
    ahead = int(np.sum(scores[1:] >= scores[0]))
    expect(ahead == 0, f"{ahead} points on the line score as high as the one off it")


def tied_rows(subject: Subject) -> None:
    """Of 85 rows of zeros and 15 of ones, ``contamination=0.1`` flags the 15."""
    X = np.r_[np.zeros((85, 3)), np.ones((15, 3))]
    flags = subject.fit(X, contamination=0.1).is_anomaly(X)
    expect(
        flags[85:].all() and not flags[:85].any(),
        f"{flags[85:].sum()} of the 15 ones and {flags[:85].sum()} of the 85 zeros are flagged",
    )


def few_known(subject: Subject) -> None:
    """1, 3 or 10 known anomalies fit on each of 20 seeds, with probabilities in [0, 1]."""
    for seed in range(20):
        X = subject.table(120)
        for known in (1, 3, 10):
            fitted = subject.make(random_state=seed).fit(X, subject.labels(len(X), known))
            if hasattr(fitted, "predict_proba"):
                chances = fitted.predict_proba(X)
                expect(
                    np.all((chances >= 0) & (chances <= 1)),
                    f"{known} known, seed {seed}: probabilities from {chances.min():.3g} "
                    f"to {chances.max():.3g}",
                )


def spike(subject: Subject) -> None:
    """The peak score lies at a planted spike."""
    X = subject.table(600)
    X[400, 1] += 12
    peak = int(np.argmax(subject.fit(X).train_scores_))
    expect(peak == 400, f"the spike is at step 400, but the peak score at step {peak}")


def chunks(subject: Subject) -> None:
    """Chunks scored with the declared overlap give the scores of the whole."""
    fitted = subject.fit(subject.table())
    if fitted.context is None:  # it declares that it needs the whole series, so none is cut
        return
    back, ahead = fitted.context
    size = max(201, back + ahead)
    X = subject.table(3 * size)
    pieces = []
    for start in range(0, len(X), size):
        first = max(0, start - back)
        pieces.append(fitted.anomaly_score(X[first : start + size + ahead])[start - first :][:size])
    rounding = 1e-4 if fitted.is_network else 1e-6
    expect_same(np.concatenate(pieces), fitted.anomaly_score(X), "scoring in chunks", rounding)
