"""The PWM servo's electronics and gear play, for one robot. Its motor is in the MuJoCo model."""

import math
from typing import NamedTuple

import jax.numpy as jnp

from biped_runtime.interface import Array


class ServoParams(NamedTuple):
    """Angles are in radians, one a joint."""

    delay_s: Array
    pulse_step: Array
    dead_band: Array
    backlash: Array
    zero_offset: Array


def pipeline_length(longest_delay_s: float, control_dt_s: float) -> int:
    return math.ceil(longest_delay_s / control_dt_s - 1e-9) + 1


def send(servos: ServoParams, pipeline: Array, targets: Array) -> Array:
    """Puts a pulse on its way. The pipeline holds the recent ones, newest first."""
    step = servos.pulse_step
    pulse = jnp.where(step > 0, jnp.round(targets / jnp.maximum(step, 1e-9)) * step, targets)
    held = jnp.where(jnp.abs(pulse - pipeline[0]) > servos.dead_band, pulse, pipeline[0])
    return jnp.concatenate([held[None], pipeline[:-1]])


def setpoints(
    servos: ServoParams, pipeline: Array, angles: Array, substeps: int, dt_s: float
) -> Array:
    """What each motor aims for in each physics step of the next control step."""
    # Pulse i is in force from `delay - i * control step`; one that arrives part-way through a
    # physics step gets its share of that step.
    arrival = servos.delay_s / dt_s - substeps * jnp.arange(len(pipeline))
    arrived = jnp.clip(jnp.arange(1, substeps + 1)[:, None] - arrival, 0, 1)
    shares = jnp.diff(arrived, axis=1, prepend=0)
    wanted = (shares[..., None] * pipeline).sum(1) + servos.zero_offset
    # Within the gears' play the motor does not push the link.
    return wanted - jnp.clip(wanted - angles, -servos.backlash / 2, servos.backlash / 2)
