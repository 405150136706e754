"""Where one robot's soles are, and what sensors in them would read."""

from typing import NamedTuple

import jax.numpy as jnp

from biped_runtime.interface import Array
from mjx_biped.sim import rotations
from mjx_biped.sim.anatomy import Anatomy

LOADED_SHARE = 0.01  # of the robot's weight; a foot that carries less is in the air


class Loads(NamedTuple):
    """Each in its sole's frame, left foot first. The names are those of the readings."""

    foot_contacts: Array  # (2,): 1 or 0
    foot_forces: Array  # (6,): what the ground exerts, in newtons
    foot_zmp: Array  # (4,): the zero-moment point, from the sole's centre; 0 in the air


def corners(anatomy: Anatomy, position: Array, rotation: Array) -> Array:
    offsets = rotations.to_world(rotation[:, None], jnp.float32(anatomy.sole_corners))
    return position[:, None] + offsets


def loads(sensordata: Array, position: Array, rotation: Array, weight_n: float) -> Loads:
    """From the contact sensors, which give each contact's force, place, normal and tangent."""
    force, place, normal, tangent = jnp.moveaxis(sensordata.reshape(2, -1, 4, 3), 2, 0)
    axes = jnp.stack([normal, tangent, jnp.cross(normal, tangent)], -1)
    force = rotations.to_local(rotation[:, None], rotations.to_world(axes, force))
    place = rotations.to_local(rotation[:, None], place - position[:, None])
    total, moment = force.sum(1), jnp.cross(place, force).sum(1)
    loaded = total[:, 2:] > LOADED_SHARE * weight_n
    zmp = jnp.stack([-moment[:, 1], moment[:, 0]], -1) / jnp.where(loaded, total[:, 2:], jnp.inf)
    return Loads(jnp.float32(loaded[:, 0]), total.ravel(), zmp.ravel())
