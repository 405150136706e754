"""One robot's place on uneven ground.

Every robot starts at the world's origin, and the ground is moved under it. A box sole meets the
whole height field. A sphere meets only a plane of its own, which lies in the triangle of the field
that is beneath it; so a step costs little more than on a level floor, on every back end.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from biped_runtime.interface import Array
from mjx_biped.sim.terrain import CELLS, Terrain

START_CELLS = 28  # from a tile's centre, at most: ten seconds' walk then stays on the plot


class TerrainContact(NamedTuple):
    origin: Array  # the world's origin, on the height map
    corners_m: Array  # (2, 4): the ground's height under each corner of a sole
    torso_m: Array  # and under the torso
    poses: Array  # (bodies, 7): position and quaternion of the planes, or of the field


def surface(terrain: Terrain, heights: Array, places: Array) -> tuple[Array, Array]:
    """The height and the gradient at `places` on the map, on MuJoCo's own triangles."""
    rows, columns = heights.shape
    cells = jnp.clip(places / terrain.cell_m, 0, np.array([columns, rows]) - 1.001)
    whole = jnp.floor(cells)
    x, y = jnp.moveaxis(cells - whole, -1, 0)
    first = jnp.int32(whole[..., 1]) * columns + jnp.int32(whole[..., 0])
    lower = x > y
    near, middle, far = (
        heights.ravel()[first + offset] for offset in (0, jnp.where(lower, 1, columns), columns + 1)
    )
    along_x = jnp.where(lower, middle - near, far - middle)
    along_y = far - near - along_x
    return near + x * along_x + y * along_y, jnp.stack([along_x, along_y], -1) / terrain.cell_m


def start(terrain: Terrain, heights: Array, tile: Array, uniform: Array, corners: Array) -> Array:
    """An origin on `tile`, from two uniform numbers, that lets the soles just touch."""
    centre = CELLS * jnp.stack([0.5, tile + 0.5])
    place = terrain.cell_m * (centre + START_CELLS * (2 * uniform - 1))
    shares = np.linspace(0, 1, 4)[:, None]
    edge = np.hstack([shares, 1 - shares])
    all_over = (np.kron(edge, edge)[:, None, :, None] * corners[..., :2]).sum(2)
    return jnp.append(place, surface(terrain, heights, place + all_over)[0].max())


def find(
    terrain: Terrain,
    heights: Array,
    origin: Array,
    torso: Array,
    corners: Array,
    planes_at: Array | None,
) -> TerrainContact:
    """`planes_at` is where the corners are about to be, or None for the whole field."""
    points = [corners.reshape(8, 3), torso[None]]
    points += [] if planes_at is None else [planes_at.reshape(8, 3)]
    places = jnp.concatenate(points)[:, :2]
    height, gradient = surface(terrain, heights, origin[:2] + places)
    height -= origin[2]
    if planes_at is None:
        poses = jnp.concatenate([-origin, jnp.array([1.0, 0, 0, 0])])[None]
    else:
        x, y = gradient[9:].T
        turn = jnp.stack([1 + jnp.sqrt(1 + x * x + y * y), y, -x, 0 * x], -1)  # of z to the normal
        turn /= jnp.linalg.norm(turn, axis=-1, keepdims=True)
        poses = jnp.concatenate([places[9:], height[9:, None], turn], -1)
    return TerrainContact(origin, height[:8].reshape(2, 4), height[8], poses)
