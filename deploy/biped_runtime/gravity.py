"""The complementary filter that tracks gravity. Training runs this same function."""

from typing import Any

from biped_runtime.interface import Array

GRAVITY_M_S2 = 9.81
TIME_CONSTANT_S = 1.5  # long enough to average footfalls out, short enough to bound gyro drift


def track_gravity(xp: Any, gravity: Array, gyro: Array, accel: Array, dt_s: float) -> Array:
    """The next unit gravity vector, from the gyro (rad/s) and the accelerometer (m/s²).

    All vectors are in the torso's frame; at rest the accelerometer points up.
    """
    predicted = gravity - dt_s * xp.cross(gyro, gravity)
    # Not normalized first: a gait's accelerations sum to zero only if they enter linearly.
    measured = -accel / GRAVITY_M_S2
    blended = predicted + dt_s / TIME_CONSTANT_S * (measured - predicted)
    return blended / xp.sqrt((blended * blended).sum(axis=-1, keepdims=True))
