"""Learning curves: the mean over seeds, in a band from the lowest seed to the highest."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mjx_biped.reporting.runs import Columns

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names come from users, and may hold a $
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
}
WIDTH_IN = 10.5
MOST_POINTS = 300
LOG_ABOVE = 6  # times the shortest curve's length: beyond it, that curve would be a sliver
TIME_UNITS_S = {"h": 3600, "min": 60, "s": 1}
TIME_TICKS_S = (1, 4, 15, 60, 240, 900, 3600, 4 * 3600, 16 * 3600, 64 * 3600)


class Series(NamedTuple):
    label: str
    colour: Any
    seeds: list[Columns]
    dashed: bool = False


class Spread(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def palette(count: int) -> list[Any]:
    if count <= 10:
        return [matplotlib.colormaps["tab10"](i) for i in range(count)]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def points(seeds: Sequence[Columns], along: str, metric: str) -> Iterator[np.ndarray]:
    """For each seed that has any: x and y, in order, averaged down to MOST_POINTS."""
    for columns in seeds:
        if along in columns and metric in columns:
            pairs = np.array([columns[along], columns[metric]])
            pairs = pairs[:, np.isfinite(pairs).all(0)]
            pairs = pairs[:, np.argsort(pairs[0], kind="stable")]
            if pairs.size:
                parts = np.array_split(pairs, min(MOST_POINTS, pairs.shape[1]), axis=1)
                yield np.column_stack([part.mean(1) for part in parts])


def spread(seeds: Sequence[Columns], along: str, metric: str) -> Spread | None:
    """A seed counts only as far as it has got."""
    curves = list(points(seeds, along, metric))
    if not curves:
        return None
    x = np.unique(np.concatenate([curve[0] for curve in curves]))
    y = np.array([np.interp(x, xs, ys, left=np.nan, right=np.nan) for xs, ys in curves])
    return Spread(x, np.nanmean(y, 0), np.nanmin(y, 0), np.nanmax(y, 0))


def panels(count: int, columns: int, height_in: float) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH_IN, rows * height_in + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def progress(series: Sequence[Series]) -> Figure:
    """Score and episode length, against steps and against time."""
    figure, axes = panels(4, 2, 3.1)
    titles = {"score": "Score", "length": "Episode length (steps)"}
    plots = [(name, along) for name in titles for along in ("steps", "seconds")]
    validated = False
    for ax, (name, along) in zip(axes, plots, strict=True):
        _draw(ax, series, along, f"episode/{name}")
        ax.set_ylabel(titles[name])
        for one in series:
            for x, y in points(one.seeds, along, f"validation/{name}"):
                ax.plot(x, y, "D", color=one.colour, markersize=4.5, markeredgecolor="white")
                validated = True
    key = Line2D([], [], color="grey", marker="D", linestyle="", label="validation, without noise")
    _add_legend(figure, series, [key] if validated else [])
    return figure


def family(series: Sequence[Series], prefix: str) -> Figure | None:
    """One plot against steps for each metric whose name starts with `prefix`."""
    names = {x for one in series for seed in one.seeds for x in seed if x.startswith(prefix)}
    if not names:
        return None
    figure, axes = panels(len(names), 3 if len(names) in (5, 6, 9) else 4, 2.1)
    for ax, name in zip(axes, sorted(names), strict=True):
        _draw(ax, series, "steps", name)
        ax.set_title(name.removeprefix(prefix))
    _add_legend(figure, series, [])
    return figure


def _draw(ax: Axes, series: Sequence[Series], along: str, metric: str) -> None:
    ends = []
    for one in series:
        if found := spread(one.seeds, along, metric):
            marker = "." if len(found.x) < 20 else ""
            style = "--" if one.dashed else "-"
            ax.plot(found.x, found.mean, style, color=one.colour, marker=marker, linewidth=1.4)
            if len(one.seeds) > 1:
                ax.fill_between(found.x, found.low, found.high, color=one.colour, alpha=0.2, lw=0)
            ends.append(found.x[-1])
            if found.low.min() < 0 or np.ptp(found.mean) < 1e-3 * found.mean.max():
                ax.update_datalim([(found.x[0], 0)])  # a constant's rounding errors are no trend
    ax.ticklabel_format(axis="y", useOffset=False)
    logarithmic = bool(ends and max(ends) > LOG_ABOVE * min(ends) > 0)
    if logarithmic:
        ax.set_xscale("log", nonpositive="mask")
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.set_xlim(left=max(ax.get_xlim()[0], min(ends) / 200))  # or the warm-up fills the plot
    label = "Steps" if along == "steps" else "Wall-clock time"
    ax.set_xlabel(label + " (log scale)" * logarithmic)
    if along == "steps":
        ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    elif logarithmic:
        ax.xaxis.set_major_locator(ticker.FixedLocator(TIME_TICKS_S))
        ax.xaxis.set_major_formatter(lambda x, _: _duration(x, _unit(x)))
    else:
        longest = max(ends, default=1)
        unit = _unit(longest / 3)
        ticks = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(
            0, longest / TIME_UNITS_S[unit]
        )
        ax.xaxis.set_major_locator(ticker.FixedLocator([x * TIME_UNITS_S[unit] for x in ticks]))
        ax.xaxis.set_major_formatter(lambda x, _: _duration(x, unit))


def _unit(seconds: float) -> str:
    return next((name for name, size in TIME_UNITS_S.items() if seconds >= size), "s")


def _duration(seconds: float, unit: str) -> str:
    return f"{seconds / TIME_UNITS_S[unit]:g} {unit}"


def _add_legend(figure: Figure, series: Sequence[Series], more: list[Line2D]) -> None:
    """Below the plots, in room of its own however many groups there are."""
    lines = [Line2D([], [], color=x.colour, linestyle="--" if x.dashed else "-") for x in series]
    labels = [x.label + f" ({len(x.seeds)} seeds)" * (len(x.seeds) > 1) for x in series]
    labels = [textwrap.fill(x, 120) for x in [*labels, *(str(key.get_label()) for key in more)]]
    columns = min(5, max(1, 135 // (max(map(len, labels)) + 8)))
    rows = math.ceil(len(labels) / columns) + sum(label.count("\n") for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.2 * rows)
    figure.legend(lines + more, labels, loc="outside lower center", ncols=columns)
