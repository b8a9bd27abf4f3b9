"""``TableDetector`` against the pipeline that a scikit-learn user would build."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import ad_table
from ad_bench import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    best_seconds,
    format_ratio,
    format_seconds,
    markdown_table,
)

from .width.cases import table

FILES = ("credit_data", "lending_club", "birdstrikes", "hotel_rates", "diamonds", "flights_march")
SHAPES = ((500, 1000), (50_000, 100))
SINGLE_ROWS, MANY = 200, 10_000


def peer_for(frame: Any) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import IsolationForest
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    numbers = list(frame.select_dtypes("number"))
    texts = [name for name in frame if name not in numbers]
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False)
    columns = make_column_transformer((SimpleImputer(), numbers), (one_hot, texts))
    return make_pipeline(columns, IsolationForest(random_state=0))


def _each(score: Callable[[Any], object], inputs: list[Any]) -> list[float]:
    score(inputs[0])
    times = []
    for rows in inputs[1:]:
        start = perf_counter()
        score(rows)
        times.append(perf_counter() - start)
    return times


def measure(training: Any, later: Any) -> Result:
    singles = [later.iloc[[row]] for row in range(SINGLE_ROWS + 1)]
    result: Result = {"shape": training.shape}
    for name, model in (("ours", ad_table.TableDetector()), ("peer", peer_for(training))):
        model.fit_predict(training.head(300))  # imports and compiles
        fit = best_seconds(partial(model.fit_predict, training))
        one = _each(model.score_samples, singles if name == "ours" else singles[:21])
        many = best_seconds(partial(model.score_samples, later), budget=0.3)
        result[name] = {"fit": fit, "one": statistics.median(one), "many": many}
        if name == "ours":
            as_dicts = _each(model.score_samples, [row.to_dict("records") for row in singles])
            result["dict"], result["mean"] = statistics.median(as_dicts), statistics.mean(one)
    return result


def of_file(path: Path) -> Result:
    import pandas as pd

    frame = pd.read_csv(path).sample(frac=1, random_state=0)
    count = min(len(frame) // 5, MANY)
    return measure(frame[count:], frame[:count])


def of_numbers(rows: int, columns: int) -> Result:
    import pandas as pd

    frame = pd.DataFrame(table(rows + min(rows, MANY), columns)).add_prefix("x")
    return measure(frame[:rows], frame[rows:])


def jobs(setup: Setup) -> Iterator[Job]:
    for name in FILES:
        for path in (setup.data.root / "csv").glob(f"{name}.csv*"):
            yield Job(name, partial(of_file, path))
    for rows, columns in SHAPES:
        yield Job(f"numbers/{columns}", partial(of_numbers, rows, columns))


def render(results: Results, charts: Charts) -> str:
    def against_peer(run: Result, what: str) -> str:
        ours = run["ours"][what]
        return f"{format_seconds(ours)} ({format_ratio(run['peer'][what] / ours)})"

    lines = [
        [
            f"{key.split('/')[0]}, {run['shape'][0]:,} x {run['shape'][1]:,}",
            against_peer(run, "one"),
            format_seconds(run["mean"]),
            format_seconds(run["dict"]),
            against_peer(run, "many"),
            against_peer(run, "fit"),
        ]
        for key, run in results.items()
    ]
    header = ["training rows", "one row", "its mean", "as a dict", "many rows", "fit"]
    return (
        "`TableDetector` on pandas frames, with its speed in brackets against a scikit-learn "
        "pipeline of mean imputation, one-hot encoding and Isolation Forest. One row is the median "
        f"over {SINGLE_ROWS} different unseen rows, each scored once (20 for the peer). The mean "
        "includes the rows that a check has something against, which take longer. Many rows are a "
        f"fifth of the file, up to {MANY:,}. Both fits include the training scores. Ours also "
        "learns and runs every check, which the peer lacks."
        "\n\n" + markdown_table(header, lines)
    )


STUDY = Study("Mixed frames, one row at a time", jobs, render)
