"""Draw the manual's figures from seeded synthetic data: `nox -s figures [-- NAME ...]`."""

import io
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

import ad_adrank
import ad_core

BLUE, RED, GREY = "#2166ac", "#d6301d", "#555555"
OUTLINE = {"colors": "black", "linewidths": 0.9, "linestyles": "solid"}
EDGE = 4.5  # maps show the square within this of the origin
AXIS = np.linspace(-EDGE, EDGE, 140)
GRID = np.column_stack([values.ravel() for values in np.meshgrid(AXIS, AXIS)])


def line(random):
    along = random.uniform(-3, 3, 400)
    return np.column_stack([along, 0.8 * along]) + random.normal(0, 0.2, (400, 2))


def ring(random):
    angle = random.uniform(0, 2 * np.pi, 400)
    return 2.6 * np.column_stack([np.cos(angle), np.sin(angle)]) + random.normal(0, 0.15, (400, 2))


def clusters(random):
    return np.r_[random.normal(-2, 0.25, (200, 2)), random.normal(1.5, 0.7, (200, 2))]


def seeded(name, **parameters):
    detector = ad_core.create(name, **parameters)
    if "random_state" in detector.get_params():
        detector.set_params(random_state=0)
    return detector


def panels(rows, columns):
    size = (1.75 * columns, 1.85 * rows)
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    for axis in axes.flat:
        axis.set(xticks=[], yticks=[], xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), aspect="equal")
    return figure, axes


def draw_map(axis, X, scores, threshold=None):
    """Shade the plane by the rank of its scores, and outline what is not flagged."""
    field = scores.reshape(len(AXIS), -1)
    ranks = np.searchsorted(np.sort(scores), field) / len(scores)
    axis.contourf(AXIS, AXIS, ranks, np.linspace(0, 1, 11), cmap="Oranges", vmax=1.9)
    if threshold is not None and scores.min() < threshold < scores.max():
        axis.contour(AXIS, AXIS, field, [threshold], **OUTLINE)
    axis.scatter(*X.T, s=2, color=BLUE, linewidths=0)


def map_detector(axis, name, X, y=None, **parameters):
    detector = seeded(name, **parameters).fit(X, y)
    draw_map(axis, X, detector.anomaly_score(GRID), detector.threshold_)


def shapes_by_detectors(shapes, names, **parameters):
    figure, axes = panels(len(shapes), len(names))
    for row, shape in zip(axes, shapes, strict=True):
        X = shape(np.random.default_rng(0))
        for axis, name in zip(row, names, strict=True):
            map_detector(axis, name, X, **parameters)
    for axis, name in zip(axes[0], names, strict=True):
        axis.set_title(name)
    return figure


def choosing():
    names = ["auto", "mahalanobis", "iforest", "lof", "ecod"]
    return shapes_by_detectors([line, clusters, ring], names)


def pca():
    return shapes_by_detectors([line, ring], ["mahalanobis", "pca", "kernel-pca", "robust-pcc"])


def classic():
    names = ["iforest", "lof", "knn", "ocsvm", "cblof", "ecod", "copod", "hbos", "loda"]
    figure, axes = panels(2, 5)
    X = clusters(np.random.default_rng(0))
    for axis, name in zip(axes.flat, names, strict=False):
        map_detector(axis, name, X, contamination=0.02)
        axis.set_title(name)
    axes[-1, -1].remove()
    return figure


def auto():
    X = clusters(np.random.default_rng(0))
    detector = seeded("auto").fit(X)
    views = detector.view_scores(GRID)
    figure, (axes,) = panels(1, len(views) + 1)
    for axis, (name, scores) in zip(axes, views.items(), strict=False):
        draw_map(axis, X, scores)
        axis.set_title(name)
    draw_map(axes[-1], X, detector.anomaly_score(GRID), detector.threshold_)
    axes[-1].set_title("auto", weight="bold")
    return figure


def ranking():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 3)) @ random.normal(size=(3, 8))
    X += random.normal(0, 0.3, X.shape)
    truth = np.arange(len(X)) < 45
    X[truth, :2] = random.permutation(X[~truth, :2])[:45]  # ordinary values, broken relations
    found = ad_adrank.rank(X, random_state=0)
    figure, axis = plt.subplots(figsize=(7, 3), layout="constrained")
    true = [roc_auc_score(truth, found.detectors[n].fit(X).train_scores_) for n in found.order]
    guessed = [found.scores[name] for name in found.order]
    axis.scatter(guessed, found.order, color=BLUE, label="rank's score, on stand-ins")
    axis.scatter(true, found.order, color=RED, marker="x", label="true AUROC")
    axis.invert_yaxis()
    axis.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def known_anomalies():
    random = np.random.default_rng(0)
    hidden = random.normal([2.2, 1.2], 0.3, (30, 2))
    X = np.r_[hidden, random.normal([-0.7, -0.5], 1, (500, 2))]
    y = (np.arange(len(X)) < 8).astype(int)
    names = ["auto", "auto-labelled", "adoa", "kadoa", "pu-bagging", "pu-biased-svm"]
    names += ["pu-weighted-logistic", "pu-spy", "pu-elkan-noto"]
    figure, axes = panels(2, 5)
    for axis, name in zip(axes.flat, names, strict=False):
        map_detector(axis, name, X, y)
        axis.scatter(*X[y == 1].T, s=12, color=RED, marker="x", linewidths=0.9)
        axis.set_title("auto (no labels)" if name == "auto" else name)
    axes[-1, -1].remove()
    return figure


def timelines(X, events, lower_panels):
    """A series with its events shaded, above some empty panels that share its time axis."""
    size = (8.75, 1.15 * (lower_panels + 1) + 0.4)
    figure, axes = plt.subplots(lower_panels + 1, figsize=size, sharex=True, layout="constrained")
    axes[0].plot(X, color=GREY, linewidth=0.6)
    axes[0].set(ylabel="series", xlim=(0, len(X)))
    axes[-1].set_xlabel("step")
    for name, (start, stop) in events.items():
        middle, place = (start + stop) / 2, axes[0].get_xaxis_transform()
        axes[0].text(middle, 1.04, name, ha="center", transform=place)
        for axis in axes:
            axis.axvspan(start - 4, stop + 4, color="#fde3c8", linewidth=0)
    figure.align_ylabels()
    return figure, axes[1:]


def draw_scores(axis, name, scores, threshold):
    axis.plot(scores, color=BLUE, linewidth=0.7)
    axis.axhline(threshold, color="black", linewidth=0.7, linestyle="--")
    axis.set_ylabel(name)


def wave(steps):
    noise = np.random.default_rng(0).normal(0, 0.05, (steps, 1))
    return np.sin(2 * np.pi * np.arange(steps) / 50)[:, None] + noise


def series():
    X = wave(4000)
    X[1000] += 0.9
    X[2000:2120] = X[1999]
    X[3000:3150] += 1.2
    events = {"spike": (1000, 1001), "stuck": (2000, 2120), "raised": (3000, 3150)}
    figure, axes = timelines(X, events, 3)
    for axis, name in zip(axes, ["forecast", "window", "auto-series"], strict=True):
        detector = seeded(name).fit(X)
        draw_scores(axis, name, detector.train_scores_, detector.threshold_)
    return figure


def neural_series():
    X = wave(1500)
    X[950] += 3
    X[1200:1230] += 2
    figure, axes = timelines(X, {"spike": (950, 951), "raised": (1200, 1230)}, 3)
    forecaster = seeded("deepant", device="cpu").fit(X[:800])
    draw_scores(axes[0], "deepant", forecaster.anomaly_score(X), forecaster.threshold_)
    corrector = seeded("rw1", l1_weight=0.005, device="cpu").fit(X)
    draw_scores(axes[1], "rw1", corrector.train_scores_, corrector.threshold_)
    axes[2].plot(corrector.correct(X), color=GREY, linewidth=0.6)
    axes[2].set(ylabel="corrected", ylim=figure.axes[0].get_ylim())
    return figure


FIGURES = {
    draw.__name__.replace("_", "-"): draw
    for draw in (choosing, auto, ranking, pca, classic, known_anomalies, series, neural_series)
}


def main(names):
    plt.switch_backend("agg")
    plt.rcParams.update({"font.size": 9, "axes.titlesize": 10})
    for name in names or FIGURES:
        picture = io.BytesIO()
        FIGURES[name]().savefig(picture, dpi=110)
        # A palette keeps the files small.
        full = Image.open(picture).convert("RGB")
        small = full.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
        small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:])
