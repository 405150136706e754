"""What disturbs one robot."""

from typing import NamedTuple

import jax.numpy as jnp

from biped_runtime.interface import Array
from mjx_biped.pytrees import trace_settings
from mjx_biped.settings.task import Pushes

trace_settings(Pushes)

UNIFORM_SIZES = {"force": 4}


class ExternalForce(NamedTuple):
    """The force on the torso."""

    force_n: Array  # zero between forces
    since_s: Array
    next_s: Array


def velocity_push(pushes: Pushes, dt_s: float, uniform: Array) -> Array:
    """A change of horizontal velocity, mostly zero, from three uniform numbers."""
    return (uniform[..., :1] < pushes.push_hz * dt_s) * pushes.push_m_s * (2 * uniform[..., 1:] - 1)


def calm(pushes: Pushes, uniform: Array) -> ExternalForce:
    """Waits for the next force."""
    soonest, latest = pushes.force_every_s
    return ExternalForce(jnp.zeros(3), jnp.zeros(()), soonest + (latest - soonest) * uniform[3])


def external_force(
    pushes: Pushes, dt_s: float, last: ExternalForce, uniform: Array
) -> ExternalForce:
    since_s = last.since_s + dt_s
    due, lasting = since_s >= last.next_s, since_s < pushes.force_s - dt_s / 2
    return ExternalForce(
        jnp.where(due, pushes.force_n * (2 * uniform[:3] - 1), lasting * last.force_n),
        jnp.where(due, 0, since_s),
        jnp.where(due, calm(pushes, uniform).next_s, last.next_s),
    )
