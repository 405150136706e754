"""What disturbs one robot."""

from typing import NamedTuple

import jax.numpy as jnp

from biped_runtime.interface import Array
from mjx_biped.settings.task import Pushes

DICE = {"shove": 4}


class Shove(NamedTuple):
    """The force on the torso."""

    force_n: Array  # zero between forces
    since_s: Array
    next_s: Array


def kick(pushes: Pushes, dt_s: float, dice: Array) -> Array:
    """A change of horizontal velocity, mostly zero, from three uniform numbers."""
    return (dice[..., :1] < pushes.push_hz * dt_s) * pushes.push_m_s * (2 * dice[..., 1:] - 1)


def calm(pushes: Pushes, dice: Array) -> Shove:
    """Waits for the next force."""
    soonest, latest = pushes.force_every_s
    return Shove(jnp.zeros(3), jnp.zeros(()), soonest + (latest - soonest) * dice[3])


def shove(pushes: Pushes, dt_s: float, last: Shove, dice: Array) -> Shove:
    since_s = last.since_s + dt_s
    due, lasting = since_s >= last.next_s, since_s < pushes.force_s - dt_s / 2
    return Shove(
        jnp.where(due, pushes.force_n * (2 * dice[:3] - 1), lasting * last.force_n),
        jnp.where(due, 0, since_s),
        jnp.where(due, calm(pushes, dice).next_s, last.next_s),
    )
