"""A detector through `ad_table`, on a polars frame."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ... import Result, best_seconds
from .cases import Case, Data


def _time(case: Case, data: Data, features: tuple[str, ...]) -> Result:
    import ad_table

    frame, results = case.as_frame(data.X, data.known), []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.ad")
        calls: dict[str, Callable[[], Any]] = {
            "fit": lambda: results.append(ad_table.detect(frame, **case.options)),
            "save": lambda: results[0].save(model),
            "one": partial(ad_table.score, model, case.as_frame(data.one)),
            "many": partial(ad_table.score, model, case.as_frame(data.many)),
            "report": lambda: results[0].write_report(Path(folder, "report.html")),
            "rank": partial(ad_table.rank, frame),
        }
        return {name: {"seconds": best_seconds(calls[name])} for name in features}


def _warm_and_time(case: Case, *features: str) -> Result:
    data = case.data()
    _time(case, data.to_warm_up(), features)
    return {"ours": _time(case, data, features)}


def every_feature(case: Case) -> Result:
    ranking = ["rank"] if case.kind == "unsupervised" else []
    return _warm_and_time(case, "fit", "save", "one", "many", "report", *ranking)


def detect_only(case: Case) -> Result:
    return _warm_and_time(case, "fit")
