"""A detector as an estimator, against each of its peers."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ... import Result, best_seconds, detector_from_spec, measure, within_limits
from .._peers import PEERS, SLOW_IMPORTS, Peer
from .cases import KERNEL_METHODS, SHAPES, Case, Data

FEATURES = ("fit", "save", "load", "one", "many")
#: A peer gets this many times our time, and at least `LEAST_LIMIT` seconds.
PATIENCE, LEAST_LIMIT = 2, 1.0
#: A peer that would need more bytes than this is given the first rows only.
MOST_MEMORY = 4e9


def limit_for(ours: float, patience: float = PATIENCE) -> float:
    return max(LEAST_LIMIT, patience * ours)


def _features(
    fit: Callable[[Data], Any], score: Callable[[Any, np.ndarray], object] | None, data: Data
) -> Iterator[Result]:
    """Warm up, then time the `FEATURES` in turn. With no way to score, only the fit counts."""
    small = data.to_warm_up()
    model = fit(small)
    if score:
        score(model, small.one)
    yield {}

    def refit() -> None:
        nonlocal model
        model = fit(data)

    if data.X.shape == SHAPES[-1]:
        yield measure(refit)
    else:  # a new process's threads are slow for their first few tenths of a second
        yield {"seconds": best_seconds(refit, budget=0.3)}
    if score:
        dump = partial(pickle.dumps, model, pickle.HIGHEST_PROTOCOL)
        yield {"seconds": best_seconds(dump)}
        yield {"seconds": best_seconds(partial(pickle.loads, dump()))}
        for rows in (data.one, data.many):
            yield {"seconds": best_seconds(partial(score, model, rows))}


def _peer_features(name: str, number: int, data: Data) -> Iterator[Result]:
    peer = PEERS[name][number]

    def fit(data: Data) -> object:
        model, scores = peer.fit(data.X, data.known)
        # Ours keep their training scores, so the peer saves its own too.
        return model, None if peer.trained else scores

    def score(fitted: Any, X: np.ndarray) -> object:
        return peer.score(fitted[0], X)

    return _features(fit, score if peer.scoring else None, data)


def affordable_rows(peer: Peer, rows: int, columns: int) -> int:
    while peer.memory and peer.memory(rows, columns) > MOST_MEMORY:
        rows //= 2
    return rows


def _race_peer(case: Case, number: int, data: Data, ours: Result) -> Result:
    peer = PEERS[case.name][number]
    rows = affordable_rows(peer, case.rows, case.columns)
    data = data._replace(X=data.X[:rows], known=None if data.known is None else data.known[:rows])
    # A frame takes longer, and is compared with this same run.
    patience = PATIENCE + case.takes_every_interface
    wanted = FEATURES if peer.scoring and rows == case.rows else FEATURES[:1]
    limits = {feature: limit_for(ours[feature]["seconds"], patience) for feature in wanted}
    times = within_limits(partial(_peer_features, case.name, number, data), limits, SLOW_IMPORTS)
    if rows < case.rows:
        times["fit"]["stopped"] = True
    return times


def race(case: Case) -> Result:
    detector, data = detector_from_spec(case.name), case.data()
    steps = _features(
        lambda data: detector.fit(data.X, data.known), type(detector).anomaly_score, data
    )
    ours = dict(zip(FEATURES, list(steps)[1:], strict=True))
    ours["explain"] = {"seconds": best_seconds(partial(detector.explain, data.few))}
    if case.name in KERNEL_METHODS and case.rows == SHAPES[-1][0]:
        return {"ours": ours}
    peers = {
        peer.label: _race_peer(case, number, data, ours)
        for number, peer in enumerate(PEERS[case.name])
    }
    return {"ours": ours, "peers": peers}
