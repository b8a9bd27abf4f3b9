"""Weighted logistic regression by Newton's method.

It solves the problem of scikit-learn's `LogisticRegression(C=1)`. That one's L-BFGS takes several
times as long to get close enough that scores do not depend on rounding.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from .. import numerics
from ..parallel import row_blocks

# Above this width, conjugate gradients cost less than forming the Hessian.
_MOST_DIRECT_COLUMNS = 200
_SAMPLE_ROWS = 4096
_MOST_STEPS = 200
# The last step is one that promises less than this share of the loss.
_SETTLED = 1e-8
# Keeps the intercept's curvature above 0 where every probability has rounded to 0 or 1.
_TINY = 1e-100


def fit_logistic(
    Z: np.ndarray, positive: np.ndarray, weights: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """The coefficients, then the intercept, which is not penalised. ``start`` is a guess at them.

    >>> Z = np.array([[-1.0], [1.0]])
    >>> abs(fit_logistic(Z, np.array([False, True]), np.ones(2))).round(3).tolist()
    [0.675, 0.0]
    """
    solution = _first_guess(Z, positive, weights) if start is None else start
    signs = np.where(positive, -1.0, 1.0)

    def loss_at(solution: np.ndarray, errors: np.ndarray) -> float:
        # np.logaddexp is several times slower.
        terms = np.maximum(errors, 0) + np.log1p(np.exp(-np.abs(errors)))
        return float(weights @ terms + solution[:-1] @ solution[:-1] / 2)

    errors = signs * _margins(Z, solution)  # how far each row lies on the wrong side
    loss = loss_at(solution, errors)
    for _ in range(_MOST_STEPS):
        wrong = expit(errors)
        pulls = weights * wrong
        gradient = _back(Z, signs * pulls, solution)
        solve = _direct_step if Z.shape[1] <= _MOST_DIRECT_COLUMNS else _iterative_step
        step = solve(Z, pulls * (1 - wrong) + _TINY, -gradient)
        promise = -float(gradient @ step)
        if promise <= _SETTLED * loss:
            return np.asarray(solution + step)
        change = signs * _margins(Z, step)
        size, reached = 1.0, loss_at(solution + step, errors + change)
        # Where the classes separate, a step gains more than the half that a parabola would.
        while loss - reached > 0.55 * promise:
            further = loss_at(solution + 2 * size * step, errors + 2 * size * change)
            if further >= reached:
                break
            size, reached = 2 * size, further
        while reached > loss - 1e-4 * size * promise and size > _TINY:
            size /= 2
            reached = loss_at(solution + size * step, errors + size * change)
        solution, errors, loss = solution + size * step, errors + size * change, reached
    return solution


def _first_guess(Z: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The fit to a sample of a long table, which leaves few steps on all of it."""
    if len(Z) <= 4 * _SAMPLE_ROWS:
        odds = (weights[positive].sum() + _TINY) / (weights[~positive].sum() + _TINY)
        return np.append(np.zeros(Z.shape[1]), np.log(odds))
    groups = np.flatnonzero(positive), np.flatnonzero(~positive)
    few = [numerics.spread_sample(rows, _SAMPLE_ROWS) for rows in groups]
    heavier = [weights[some] * len(rows) / len(some) for some, rows in zip(few, groups)]
    sample = np.concatenate(few)
    return fit_logistic(Z[sample], positive[sample], np.concatenate(heavier))


def _margins(Z: np.ndarray, solution: np.ndarray) -> np.ndarray:
    margins: np.ndarray = Z @ solution[:-1] + solution[-1]
    return margins


def _back(Z: np.ndarray, by_row: np.ndarray, penalised: np.ndarray) -> np.ndarray:
    """The transpose of `_margins`, plus the penalty's gradient."""
    result = np.empty(len(penalised))
    result[:-1], result[-1] = by_row @ Z + penalised[:-1], by_row.sum()
    return result


def _direct_step(Z: np.ndarray, curvatures: np.ndarray, target: np.ndarray) -> np.ndarray:
    hessian = np.eye(len(target))
    hessian[-1, -1] = curvatures.sum()
    hessian[-1, :-1] = hessian[:-1, -1] = curvatures @ Z
    roots = np.sqrt(curvatures)[:, None]
    for rows in row_blocks(len(Z), numerics.block_rows(*Z.shape)):
        block = Z[rows] * roots[rows]
        hessian[:-1, :-1] += block.T @ block
    step: np.ndarray = np.linalg.solve(hessian, target)
    return step


def _iterative_step(Z: np.ndarray, curvatures: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Conjugate gradients, stopped the sooner the farther the solution still is."""
    step, residual, direction = np.zeros(len(target)), target.copy(), target
    square = float(target @ target)
    enough = square * min(0.1, max(square**0.5, 1e-6))
    for _ in range(len(target)):
        if square <= enough:
            break
        image = _back(Z, curvatures * _margins(Z, direction), direction)
        size = square / float(direction @ image)
        step += size * direction
        residual -= size * image
        square, previous = float(residual @ residual), square
        direction = residual + square / previous * direction
    return step
