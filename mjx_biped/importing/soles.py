"""Finds the flat underside of a foot, from its shapes. Everything here has z up."""

import numpy as np
from scipy.spatial import ConvexHull

from mjx_biped.sim.skeleton import unit

DOWN = np.array([0, 0, -1.0])
FLATNESS = 0.012  # of the foot's size: points this near the lowest touch the floor too
MOST_FACETS = 40


def outline(points: np.ndarray) -> np.ndarray:
    return points[ConvexHull(points, qhull_options="QJ").vertices]


def underside(points: np.ndarray, shin: np.ndarray) -> np.ndarray:
    """The direction in which the sole faces. `shin` runs down the leg, toward the foot."""
    hull = ConvexHull(points, qhull_options="QJ")
    normals, edges = hull.equations[:, :3], np.diff(points[hull.simplices], axis=1)
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    areas *= (normals @ unit(shin) > 0.25) & (np.abs(normals[:, 1]) < 0.7)
    facets = [normals[i] for i in np.argsort(-areas)[:MOST_FACETS] if areas[i]]
    # A sole that is nearly flat as drawn is taken as drawn.
    scores = [1.7 * _area(_touching(points, DOWN)) * (shin @ DOWN > 0) * (2 + unit(shin) @ DOWN)]
    scores += [_area(_touching(points, normal)) * (2 + unit(shin) @ normal) for normal in facets]
    best = [DOWN, *facets][int(np.argmax(scores))]
    # A rounded or narrow foot has no facet worth the name.
    return best if max(scores) > 0.1 * np.ptp(points, axis=0).max() ** 2 else DOWN


def rectangle(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and the length and width, of a rectangle as large as what touches the floor."""
    patch = _touching(points, DOWN)
    low, high = patch.min(0), patch.max(0)
    size = (high - low)[:2]
    if area := _area(patch * [1, 1, 0]):
        size = size * np.sqrt(min(1, area / size.prod()))
    return np.array([*(low + high)[:2] / 2, low[2]]), size


def _touching(points: np.ndarray, normal: np.ndarray) -> np.ndarray:
    depth = points @ normal
    return points[depth >= depth.max() - FLATNESS * np.ptp(points, axis=0).max()]


def _area(patch: np.ndarray) -> float:
    if len(patch) < 3:
        return 0.0
    centred = patch - patch.mean(0)
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    return float(ConvexHull(centred @ axes[:2].T).volume) if spreads[1] > 1e-6 else 0.0
