"""The thesis's twelve reward terms. Every public function here is a term.

P. Gómez Martínez, "Desarrollo y Entrenamiento de un Robot Bípedo con Técnicas de Aprendizaje
Por Refuerzo", ICAI, 2025. Its command is a velocity in the world's frame.
"""

import jax.numpy as jnp

from biped_runtime.interface import Array
from mjx_biped.sim import rotations
from mjx_biped.tasks import gait
from mjx_biped.tasks.gait import Step

STALLED_M_S = 0.1


def alive(step: Step, sharpness: Array) -> Array:
    """1."""
    return jnp.ones(())


def velocity(step: Step, sharpness: Array) -> Array:
    """The commanded velocity; -10 when slower than 0.1 m/s or moving backwards."""
    moving, wanted = step.body.qvel[:2], step.command[:2]
    stalled = (jnp.linalg.norm(moving) < STALLED_M_S) | ((moving * wanted).sum() < 0)
    return jnp.where(stalled, -10, jnp.exp(-sharpness * jnp.square(moving - wanted).sum()))


def torque(step: Step, sharpness: Array) -> Array:
    """Small torques, as shares of their limits."""
    return jnp.exp(-sharpness * (jnp.abs(step.body.torque) / step.anatomy.stall_torque_nm).mean())


def action_difference(step: Step, sharpness: Array) -> Array:
    """Joint targets change little from step to step."""
    return jnp.exp(-sharpness * jnp.abs(step.body.targets - step.previous.targets).sum())


def base_acceleration(step: Step, sharpness: Array) -> Array:
    """The torso moves evenly."""
    change = step.body.qvel[:3] - step.previous.qvel[:3]
    return jnp.exp(-sharpness * jnp.abs(change).sum() / step.dt_s)


def yaw(step: Step, sharpness: Array) -> Array:
    """The torso faces the commanded way."""
    error = rotations.heading(step.body.rotation) - _commanded_yaw(step)
    return jnp.exp(-sharpness * jnp.abs((error + jnp.pi) % (2 * jnp.pi) - jnp.pi) / jnp.pi)


def pitch_roll(step: Step, sharpness: Array) -> Array:
    """The torso is upright."""
    tilt = rotations.angle_from_level(step.body.rotation, rotations.heading(step.body.rotation))
    return jnp.exp(-sharpness * tilt / jnp.pi)


def feet_orientation(step: Step, sharpness: Array) -> Array:
    """Both feet are level and face the commanded way."""
    angles = rotations.angle_from_level(step.body.sole_rotation, _commanded_yaw(step))
    return jnp.exp(-sharpness * angles.sum() / jnp.pi)


def torso_centring(step: Step, sharpness: Array) -> Array:
    """The torso is above the midpoint of the feet."""
    midpoint = gait.foot_positions(step.anatomy, step.body).mean(0)
    return jnp.exp(-sharpness * jnp.square(step.body.qpos[:2] - midpoint[:2]).sum())


def foot_contact(step: Step, sharpness: Array) -> Array:
    """When the other foot than last time lands ahead: the seconds since this last paid."""
    return step.gait.stride_s


def fall(step: Step, sharpness: Array) -> Array:
    """-1 on the failing step."""
    return -jnp.float32(step.gait.fell)


def height(step: Step, sharpness: Array) -> Array:
    """The torso stays at its standing height."""
    return jnp.exp(-sharpness * jnp.square(step.body.height_m - step.anatomy.height_m))


def _commanded_yaw(step: Step) -> Array:
    return jnp.arctan2(step.command[1], step.command[0])
