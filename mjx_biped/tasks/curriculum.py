"""Moves one robot to harder ground as it succeeds, and back when it falls."""

import jax.numpy as jnp

from biped_runtime.interface import Array
from mjx_biped.sim.terrain import KINDS

UNIFORM_SIZES = {"level": 1, "kind": 1, "place": 2}


def next_level(
    level: Array, top: int, fell: Array, followed: Array, uniform: dict[str, Array]
) -> Array:
    """One that beats the top level goes to any, so that easy ground is not forgotten."""
    moved = jnp.maximum(jnp.where(fell, level - 1, level + followed), 0)
    return jnp.where(moved > top, jnp.int32(uniform["level"][0] * (top + 1)), moved)


def tile(level: Array, uniform: dict[str, Array]) -> Array:
    """Its index in `terrain.curriculum`."""
    return level * len(KINDS) + jnp.int32(uniform["kind"][0] * len(KINDS))
