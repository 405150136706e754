"""Uneven ground: square plots of bumps, slopes and steps, side by side in one height map."""

import functools
from typing import NamedTuple

import numpy as np

from mjx_biped.settings.task import Terrain

KINDS = ("bumps", "slopes", "steps")
# For the stock robot, whose sole is 75 by 60 mm. All of them scale with a robot's size.
CELL_M, CELLS = 0.025, 320
TREAD_M = 0.25
HOLLOWS = 12  # in a plot of slopes or steps


class Plot(NamedTuple):
    kind: str
    amount: float  # degrees for slopes, else metres


class Land(NamedTuple):
    plots: tuple[Plot, ...]
    seed: int
    size: float = 1.0

    @property
    def cell_m(self) -> float:
        return CELL_M * self.size


def curriculum(terrain: Terrain, size: float) -> Land | None:
    """Every kind at level 0, then every kind at level 1, and so on. Judges use other seeds."""
    if not terrain.levels:
        return None
    hardest = dict(zip(KINDS, (terrain.bump_m, terrain.slope_deg, terrain.step_m), strict=True))
    shares = [level / terrain.levels for level in range(terrain.levels + 1)]
    return Land(tuple(Plot(kind, x * hardest[kind]) for x in shares for kind in KINDS), 0, size)


@functools.lru_cache(maxsize=4)
def heights(land: Land) -> np.ndarray:
    """Rows run along y and columns along x. The plots follow each other along y."""
    rng = np.random.default_rng(land.seed)
    plots = [_plot(plot, land, rng) for plot in land.plots]
    return np.concatenate(plots, dtype=np.float32)


def _plot(plot: Plot, land: Land, rng: np.random.Generator) -> np.ndarray:
    cells = np.arange(CELLS)
    if plot.kind == "bumps":  # a new height at every second cell
        coarse = rng.random((CELLS // 2 + 1,) * 2)
        below, above = cells // 2, (cells + 1) // 2
        rows = (coarse[below] + coarse[above]) / 2
        return plot.amount * (rows[:, below] + rows[:, above]) / 2
    # The distance to the nearest hollow or edge rises equally fast everywhere, and every way.
    x, y = rng.uniform(0, CELLS, (2, HOLLOWS, 1, 1))
    edge = np.minimum(cells, cells[::-1])
    nearest = np.hypot(cells - x, cells[:, None] - y).min(0)
    distance = np.minimum(nearest, np.minimum(edge, edge[:, None]))
    if plot.kind == "slopes":
        return np.tan(np.radians(plot.amount)) * land.cell_m * distance
    return plot.amount * (distance * CELL_M // TREAD_M)
