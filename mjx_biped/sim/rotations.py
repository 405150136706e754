"""Small rotation helpers.

Products are written as sums, which fuse into their neighbours and are never done in TF32.
"""

import jax.numpy as jnp
from jax import Array


def matrix(quaternion: Array) -> Array:
    w, x, y, z = quaternion
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return jnp.array(rows)


def to_world(rotation: Array, vector: Array) -> Array:
    return (rotation * vector[..., None, :]).sum(-1)


def to_local(rotation: Array, vector: Array) -> Array:
    return (rotation * vector[..., :, None]).sum(-2)


def heading(rotation: Array) -> Array:
    return jnp.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])


def angle_from_level(rotation: Array, yaw: Array) -> Array:
    """The angle of the turn from a level frame that faces `yaw` to `rotation`."""
    c, s = jnp.cos(yaw), jnp.sin(yaw)
    x = c * rotation[..., 0, :] + s * rotation[..., 1, :]
    y = c * rotation[..., 1, :] - s * rotation[..., 0, :]
    z = rotation[..., 2, :]
    skew = (
        (z[..., 1] - y[..., 2]) ** 2 + (x[..., 2] - z[..., 0]) ** 2 + (y[..., 0] - x[..., 1]) ** 2
    )
    # Unlike an arccosine of the trace, this stays exact for small angles in float32.
    return jnp.arctan2(jnp.sqrt(skew), x[..., 0] + y[..., 1] + z[..., 2] - 1)
