"""What the default thresholds flag: in real tables, in noise, and after few rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .. import CORPORA, Charts, Job, Result, Results, Setup, Study, markdown_table
from ..protocols import detector_from_spec
from ._noises import NOISES, share_flagged
from ._results import format_mean, under
from ._selection import mean_with_interval
from .quality import grading_job

_FOREST = "pyod.IForest:contamination=0.1"
_RUNS = (("auto", "mixed"), (_FOREST, "mixed"), ("auto:training=clean", "clean"))
_FIGURES = {
    "auroc": ("AUROC", ".3f"),
    "ap": ("AP", ".3f"),
    "false alarms": ("normal rows flagged", ".1%"),
    "recall": ("anomalies flagged", ".1%"),
}
_NOISE_SHAPES = ((200, 30), (2000, 1), (2000, 4), (2000, 50))
_FEW_ROWS = ((30, 6), (100, 30), (50, 200))
_DETECTORS = ("auto", "pca", "mahalanobis", "robust-pcc", "iforest", "ecod", "hbos", "loda", "knn")


def _later_shares(noise: str, spec: str, shapes: tuple[tuple[int, int], ...]) -> Result:
    return {f"{n:,} x {d}": share_flagged(noise, (n, d), spec) for n, d in shapes}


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


def _flagged_in_file(path: Path) -> Result:
    import ad_table

    flags = ad_table.detect(path).flags
    return {"rows": len(flags), "flagged": float(flags.mean())}


def jobs(setup: Setup) -> Iterator[Job]:
    for noise in NOISES:
        yield Job(f"noise/{noise}", partial(_later_shares, noise, "auto", _NOISE_SHAPES))
    for spec in _DETECTORS:
        yield Job(f"few/{spec}", partial(_later_shares, "Gaussian", spec, _FEW_ROWS))
    yield Job("million", _planted_in_a_million)
    for path in sorted(setup.data.root.glob("csv/*.csv.gz")):
        yield Job(f"file/{path.name}", partial(_flagged_in_file, path))
    for table in setup.data.all_tables():
        for spec, protocol in _RUNS:
            yield grading_job(spec, protocol, table)


def _shares_table(first: str, results: dict[str, Result], style: str = "{}") -> str:
    rows = [
        [style.format(name), *(f"{share:.1%}" for share in shares.values())]
        for name, shares in results.items()
    ]
    return markdown_table([first, *next(iter(results.values()))], rows)


def _corpora_table(results: Results) -> str:
    groups: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for key, figures in results.items():
        if "auroc" in figures:
            groups[tuple(key.split("/")[:3])].append(figures)
    rows = []
    for (spec, protocol, corpus), tables in groups.items():
        means = [format_mean(tables, key, style) for key, (_, style) in _FIGURES.items()]
        rows.append([f"`{spec}`", CORPORA[corpus], f"`{protocol}`", *means])
        if spec == _FOREST:
            pairs = list(zip(groups["auto", protocol, corpus], tables, strict=True))
            gaps = [
                mean_with_interval([ours[key] - theirs[key] for ours, theirs in pairs], "+" + style)
                for key, (_, style) in _FIGURES.items()
            ]
            rows.append(["`auto` less IForest", CORPORA[corpus], f"`{protocol}`", *gaps])
    titles = [title for title, _ in _FIGURES.values()]
    return markdown_table(["detector", "corpus", "protocol", *titles], rows)


def render(results: Results, charts: Charts) -> str:
    parts = [
        "Means over tables, with seed 0. Brackets hold 95% bootstrap intervals over tables. The "
        "threshold's constants were chosen on these tables, so expect a little less on others.",
        _corpora_table(results),
        "The share of later rows that `auto` flags after a table of pure noise, as a mean of five:",
        _shares_table("noise", under("noise", results)),
        "The same for each detector, after few rows of Gaussian noise:",
        _shares_table("detector", under("few", results), "`{}`"),
        "In 1,000,000 x 10 Gaussian values, ten rows had one cell set to 8. Of these, {first} "
        "rank above all others and {flagged} are flagged, as are {others} of the other "
        "rows.".format(**results["million"]),
    ]
    if files := under("file", results):
        rows = [[name, f"{f['rows']:,}", f"{f['flagged']:.1%}"] for name, f in files.items()]
        parts += [
            "Unlabelled business tables through `ad detect`, with all its checks:",
            markdown_table(["file", "rows", "flagged"], rows),
        ]
    return "\n\n".join(parts)


STUDY = Study("`auto` against Isolation Forest", jobs, render)
