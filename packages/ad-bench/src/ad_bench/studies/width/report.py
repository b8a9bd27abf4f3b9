"""The section: one table for each interface, and then every loss."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ... import Charts, Result, Results, format_ratio, format_seconds, markdown_table
from .._peers import PEERS
from .cases import DEFAULTS, FEW, KNOWN, MANY, SHAPES, STRETCH
from .estimators import LEAST_LIMIT, PATIENCE

_SIZES = {f"{rows}x{columns}": f"{rows:,} x {columns:,}" for rows, columns in SHAPES}
_NAMES = {
    "fit": "fit",
    "one": "score one row",
    "many": "score many",
    "first": "first run",
    "save": "save",
    "load": "load",
    "report": "report",
    "rank": "rank",
}
# Losses of less than this many seconds are listed apart.
_SLIGHT = 1e-3

_METHOD = f"""\
The data is synthetic, and no default was chosen on it: clusters with correlated columns, heavy
tails and 1% of repeated rows, {KNOWN} of them known anomalies; for series, cycles with heavy-tailed
noise. A fit includes the training scores, and "many" is {MANY:,} new rows, or 500 beside a table of
500. In a series, {STRETCH} steps stand for one row. A cell gives our time and, in brackets, our
speed against the fastest peer. A peer is stopped after {PATIENCE} times our time ({PATIENCE + 1}
if a frame is timed too; at least {LEAST_LIMIT:g} s), or given fewer rows than would fill the
memory: `>` marks such a lower bound, and its other features are then not compared. A quick call
gets its best of several runs and a slow one runs once, so a ratio within a tenth of 1 is a tie.

Left out: `lof` and `knn` on the largest table, where an exact search takes minutes; the peers of
the kernel methods on a million rows; the neural detectors, whose
speed and scaling have [their own studies](neural.md); and the command on the largest table, which
has [one too](command.md#the-whole-command).
Through a frame and the command, only `auto` runs on wide tables, and only the three default
detectors at every length."""


class Timing(NamedTuple):
    ours: float
    peer: float | None = None
    is_bound: bool = False

    @property
    def ratio(self) -> float:
        return float("inf") if self.peer is None else self.peer / self.ours

    @property
    def speed(self) -> str:
        return "> " * self.is_bound + format_ratio(self.ratio)

    def __str__(self) -> str:
        return format_seconds(self.ours) + ("" if self.peer is None else f" ({self.speed})")


# By (interface, detector, feature), then by size.
Timings = dict[tuple[str, str, str], dict[str, Timing]]


def _peers_of_frame(estimator: Result) -> Result:
    """A peer takes a frame as it does an array. To score with a saved model, it first loads it."""
    peers = {}
    for label, times in estimator["peers"].items():
        peers[label] = dict(times)
        for feature in set(times) & {"one", "many"}:
            seconds = times[feature]["seconds"] + times["load"]["seconds"]
            peers[label][feature] = {**times[feature], "seconds": seconds}
    return peers


def collect(results: Results) -> Timings:
    timings: Timings = defaultdict(dict)
    for key, result in results.items():
        interface, name, size = key.split("/")
        peers = result.get("peers", {})
        if interface == "frame" and name in DEFAULTS:
            peers = _peers_of_frame(results[f"estimator/{name}/{size}"])
        for feature, ours in result["ours"].items():
            runs = [times[feature] for times in peers.values() if feature in times]
            best: Result = min(runs, key=lambda run: run["seconds"], default={})
            timing = Timing(ours["seconds"], best.get("seconds"), best.get("stopped", False))
            timings[interface, name, feature][size] = timing
    return timings


def _by_size(timings: dict[str, Timing]) -> list[object]:
    return [timings.get(size, "") for size in _SIZES]


def _fits(timings: Timings, results: Results) -> str:
    rows = []
    for name, peers in PEERS.items():
        largest = results.get(f"estimator/{name}/{list(_SIZES)[-1]}")
        memory = f"{largest['ours']['fit']['peak_mb']:,.0f} MB" if largest else ""
        labels = ", ".join(peer.label for peer in peers)
        rows.append([f"`{name}`", labels, *_by_size(timings["estimator", name, "fit"]), memory])
    return markdown_table(["detector", "peers", *_SIZES.values(), "memory"], rows)


def _worst(timings: dict[str, Timing]) -> Timing:
    """The case with the lowest speed against a peer, or without one the longest."""
    return min(timings.values(), key=lambda timing: (timing.ratio, -timing.ours))


def _other_features(timings: Timings) -> str:
    features = ("one", "many", "save", "load", "explain")
    rows = [
        [
            f"`{name}`",
            *(_worst(timings["estimator", name, feature]) for feature in features),
            *(
                format_seconds(timings[interface, name, "fit"][list(_SIZES)[2]].ours)
                for interface in ("frame", "command")
            ),
        ]
        for name in PEERS
    ]
    header = ["detector", *(_NAMES[name] for name in features[:-1]), f"explain {FEW} rows"]
    return markdown_table([*header, "frame", "command"], rows)


def _defaults(timings: Timings) -> str:
    rows = [
        [f"{interface}, `{name}`: {label}", *_by_size(timings[interface, name, feature])]
        for interface in ("frame", "command")
        for name in DEFAULTS
        for feature, label in _NAMES.items()
        if feature != "first" and timings.get((interface, name, feature))
    ]
    return markdown_table(["", *_SIZES.values()], rows)


def _cold_starts(timings: Timings) -> str:
    size = next(iter(_SIZES))
    rows = [
        [f"{interface}, `{name}`", timings[interface, name, "fit"][size], by_size[size]]
        for (interface, name, feature), by_size in timings.items()
        if feature == "first"
    ]
    return markdown_table(["process", "later runs", "first run"], rows)


def _losses(timings: Timings) -> str:
    real: dict[str, list[tuple[float, str]]] = defaultdict(list)
    slight = defaultdict(list)
    for (interface, name, feature), by_size in timings.items():
        lost = {size: timing for size, timing in by_size.items() if timing.ratio < 1}
        if any(timing.ours * (1 - timing.ratio) >= _SLIGHT for timing in lost.values()):
            cases = ", ".join(f"{timing.speed} on {_SIZES[size]}" for size, timing in lost.items())
            loss = _worst(lost).ratio, f"{_NAMES[feature]} {cases}"
            real[f"{interface}, `{name}`"].append(loss)
        elif lost:
            slight[f"{interface}, {_NAMES[feature]}"].append(f"`{name}` {_worst(lost).speed}")
    lines = [
        f"- {what}: {'; '.join(text for _, text in sorted(real[what]))}"
        for what in sorted(real, key=lambda what: min(real[what]))
    ]
    parts = ["Our speed against the peer, the worst first:", "\n".join(lines)] if lines else []
    if slight:
        listed = "\n".join(f"- {what}: {', '.join(names)}" for what, names in slight.items())
        parts += ["By less than a millisecond, each at its worst size:", listed]
    return "\n\n".join(parts) or "None."


def render(results: Results, charts: Charts) -> str:
    timings = collect(results)
    return "\n\n".join(
        [
            _METHOD,
            "### Fitting an estimator",
            "The peer of `auto` is PyOD's IForest; of `auto-labelled`, pulearn's bagging; of the "
            "series detectors, PyOD's TimeSeriesOD. Memory is the peak on the largest table, on "
            "top of the table itself.",
            _fits(timings, results),
            "### The other features",
            "Each at its worst size against the peer, or without one at its slowest. Both sides "
            "save and load by pickle, with their training scores. The last two columns are "
            f"`ad_table.detect` and `ad detect` on {list(_SIZES.values())[2]}.",
            _other_features(timings),
            "### Frames and the command",
            "Ours also survey the columns, rank the rows and give reasons, which no peer does. "
            "Scoring includes loading the model file. The command's peer is a script with pandas; "
            "its report includes the fit.",
            _defaults(timings),
            "### Cold start",
            f"A whole process on {next(iter(_SIZES.values()))}. The script imports a detector and "
            "fits it. The first run after installing has no compiled code in its cache.",
            _cold_starts(timings),
            "### Every loss",
            _losses(timings),
        ]
    )
