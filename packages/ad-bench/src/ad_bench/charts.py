"""The page's charts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .markdown import format_ratio
from .timing import geometric_mean

_OURS, _OTHERS = "#1f6fb2", "#a9b1ba"


def _axes(rows: int) -> Any:
    from matplotlib.figure import Figure  # slow to import, and most runs draw at the very end

    axes = Figure(figsize=(7.5, 0.9 + 0.3 * rows), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    return axes


@dataclass(frozen=True)
class Charts:
    """Draws into ``folder``. Each method returns the Markdown that shows its chart."""

    folder: Path

    def speedups(self, name: str, ratios: Mapping[str, Sequence[float]]) -> str:
        """For each label, a dot per table and a mark at their geometric mean."""
        axes = _axes(len(ratios))
        for row, values in enumerate(ratios.values()):
            mean = geometric_mean(values)
            axes.plot(values, [row] * len(values), "o", color=_OTHERS, markersize=4)
            axes.plot(mean, row, "D", color=_OURS)
            axes.annotate(
                format_ratio(mean),
                (1.01, row),
                xycoords=("axes fraction", "data"),
                va="center",
                color=_OURS,
            )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.xaxis.set_minor_formatter("")
        axes.set_yticks(range(len(ratios)), list(ratios))
        axes.set_xlabel("times faster (dots: tables; diamond: geometric mean)")
        return self._save(axes, name, "Speed-up over each peer")

    def bars(self, name: str, values: Mapping[str, float], ours: Sequence[str], label: str) -> str:
        """A bar for each name, the largest first, with those in ``ours`` coloured."""
        names = sorted(values, key=lambda key: -values[key])
        axes = _axes(len(names))
        colours = [_OURS if key in ours else _OTHERS for key in names]
        bars = axes.barh(names, [values[key] for key in names], color=colours)
        axes.bar_label(bars, fmt="%.3f", padding=3)
        axes.margins(x=0.1, y=0.01)
        axes.set_xlabel(label)
        return self._save(axes, name, label)

    def _save(self, axes: Any, name: str, description: str) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        axes.figure.savefig(self.folder / f"{name}.png", dpi=100)
        return f"![{description}]({self.folder.name}/{name}.png)"
