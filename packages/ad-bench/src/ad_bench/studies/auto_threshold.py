"""`auto` at its default threshold, beside PyOD's Isolation Forest and its fixed 10%."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from .. import CORPORA, Charts, Job, Result, Results, Setup, Study, markdown_table
from ..protocols import detector_from_spec
from ._results import format_mean
from ._selection import mean_with_interval
from .quality import grading_job

_FOREST = "pyod.IForest:contamination=0.1"
_RUNS = (("auto", "mixed"), (_FOREST, "mixed"), ("auto:training=clean", "clean"))
_NOISES: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "Gaussian": lambda random, shape: random.standard_normal(shape),
    "uniform": lambda random, shape: random.random(shape),
    "exponential": lambda random, shape: random.standard_exponential(shape),
    "exponential, 90% zeros": lambda random, shape: (
        random.standard_exponential(shape) * (random.random(shape) < 0.1)
    ),
    "Laplace": lambda random, shape: random.laplace(size=shape),
    "exponential, correlated": lambda random, shape: (
        random.standard_exponential(shape) + random.standard_exponential((shape[0], 1))
    ),
    "eight Gaussian clusters": lambda random, shape: (
        random.standard_normal(shape) + random.choice(random.normal(0, 6, (8, shape[1])), shape[0])
    ),
}
_NOISE_SHAPES = ((200, 30), (2000, 1), (2000, 4), (2000, 50))


def _flagged_in_noise() -> Result:
    def share(noise: str, shape: tuple[int, int], seed: int) -> float:
        X = _NOISES[noise](np.random.default_rng(seed), shape)
        return float(np.mean(detector_from_spec("auto").fit_predict(X) == -1))

    return {
        noise: [
            np.mean([share(noise, shape, seed) for seed in range(5)]) for shape in _NOISE_SHAPES
        ]
        for noise in _NOISES
    }


def _planted_in_a_million() -> Result:
    X = np.random.default_rng(0).standard_normal((10**6, 10))
    X[np.arange(10), np.arange(10)] = 8
    detector = detector_from_spec("auto").fit(X)
    scores = detector.train_scores_
    return {
        "first": int(np.sum(scores[:10] > scores[10:].max())),
        "flagged": int(np.sum(scores[:10] > detector.threshold_)),
        "others": int(np.sum(scores[10:] > detector.threshold_)),
    }


def jobs(setup: Setup) -> Iterator[Job]:
    yield Job("noise", _flagged_in_noise)
    yield Job("million", _planted_in_a_million)
    for table in setup.data.all_tables():
        for spec, protocol in _RUNS:
            yield grading_job(spec, protocol, table)


def render(results: Results, charts: Charts) -> str:
    groups: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for key, figures in results.items():
        if "/" in key:
            groups[tuple(key.split("/")[:3])].append(figures)
    styles = {"auroc": ".3f", "ap": ".3f", "flagged": ".1%", "f1": ".3f"}
    rows = []
    for (spec, protocol, corpus), tables in groups.items():
        means = [format_mean(tables, key, style) for key, style in styles.items()]
        rows.append([f"`{spec}`", CORPORA[corpus], f"`{protocol}`", *means])
        if spec == _FOREST:
            pairs = list(zip(groups["auto", protocol, corpus], tables, strict=True))
            gaps = [
                mean_with_interval([ours[key] - theirs[key] for ours, theirs in pairs], "+" + style)
                for key, style in styles.items()
            ]
            rows.append(["`auto` less IForest", CORPORA[corpus], f"`{protocol}`", *gaps])
    noise = [[name, *(f"{share:.1%}" for share in results["noise"][name])] for name in _NOISES]
    return "\n\n".join(
        [
            "Means over tables, with seed 0. Brackets hold 95% bootstrap intervals over tables. "
            "Under `clean`, the graded rows include all the anomalies, so more are flagged.",
            markdown_table(
                ["detector", "corpus", "protocol", "AUROC", "AP", "flagged", "F1"], rows
            ),
            "The share that `auto` flags in tables of pure noise, as the mean of five:",
            markdown_table(["noise", *(f"{n:,} x {d}" for n, d in _NOISE_SHAPES)], noise),
            "In 1,000,000 x 10 Gaussian values, ten rows had one cell set to 8. Of these, {first} "
            "rank above all others and {flagged} are flagged, as are {others} of the other "
            "rows.".format(**results["million"]),
        ]
    )


STUDY = Study("`auto` against Isolation Forest", jobs, render)
