"""The torso's IMU and the runtime's gravity filter, for one robot."""

from typing import NamedTuple

import jax.numpy as jnp

from biped_runtime.gravity import GRAVITY_M_S2, track_gravity
from biped_runtime.interface import Array
from mjx_biped.sim import rotations

NOISE_SHAPE = (3, 3)


class ImuParams(NamedTuple):
    tilt: Array  # error of its mounting, as a rotation vector
    lag_s: Array
    gyro_bias: Array
    noise: Array  # standard deviations: gyro, accelerometer, gravity
    state_noise: Array  # likewise, on the torso's quaternion and its velocity
    filtered: Array  # whether gravity comes from the filter


class Sensed(NamedTuple):
    gyro: Array
    accelerometer: Array
    gravity: Array
    smooth: Array  # the low-pass filter's state: gyro and accelerometer, (2, 3)
    tracked: Array  # the gravity filter's state


def at_rest(imu: ImuParams) -> Sensed:
    """Upright, with both filters settled."""
    down = jnp.array([0.0, 0.0, -1.0])
    seen = _mounted(imu, down)
    smooth = jnp.stack([jnp.zeros(3), -GRAVITY_M_S2 * down])
    return Sensed(imu.gyro_bias, -GRAVITY_M_S2 * seen, seen, smooth, seen)


def sense(
    imu: ImuParams,
    before: Sensed,
    rotation: Array,
    twists: Array,
    position: Array,
    dt_s: float,
    noise: Array,
) -> Sensed:
    """`twists` is the torso's qvel before the control step, then after each physics step."""
    down = -rotation[2]
    rates, spin = jnp.diff(twists, axis=0) / dt_s, twists[1:, 3:]
    accel = (
        rotations.to_local(rotation, rates[:, :3])
        + jnp.cross(rates[:, 3:], position)
        + jnp.cross(spin, jnp.cross(spin, position))
        - GRAVITY_M_S2 * down
    )
    keep, substeps = imu.lag_s / (imu.lag_s + dt_s), len(spin)
    smooth = before.smooth
    for i in range(substeps):
        smooth = keep * smooth + (1 - keep) * jnp.stack([spin[i], accel[i]])

    noise = imu.noise[:, None] * noise
    gyro = _mounted(imu, smooth[0]) + imu.gyro_bias + noise[0]
    accelerometer = _mounted(imu, smooth[1]) + noise[1]
    tracked = track_gravity(jnp, before.tracked, gyro, accelerometer, substeps * dt_s)
    gravity = jnp.where(imu.filtered, tracked, _mounted(imu, down)) + noise[2]
    return Sensed(gyro, accelerometer, gravity / jnp.linalg.norm(gravity), smooth, tracked)


def _mounted(imu: ImuParams, vector: Array) -> Array:
    """Rodrigues' formula to second order, which is exact enough for a few degrees."""
    turn = jnp.cross(imu.tilt, vector)
    return vector - turn + jnp.cross(imu.tilt, turn) / 2
