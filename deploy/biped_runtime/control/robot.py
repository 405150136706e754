"""The calibrated robot: readings in the torso's frame, targets in joint angles."""

import collections
import itertools
import math
from typing import Dict, Iterator, Optional, Sequence

import numpy as np

from biped_runtime.errors import RobotError
from biped_runtime.gravity import GRAVITY_M_S2, track_gravity
from biped_runtime.hardware.devices import Imu, Servos
from biped_runtime.hardware_file import Calibration
from biped_runtime.interface import Array

Readings = Dict[str, Array]
# Deviations among the means of a window's parts: servo hum averages out of them, a sway does not.
_STILL_GYRO_RAD_S, _STILL_ACCEL_M_S2, _PARTS = 0.02, 0.15, 5
_LARGEST_BIAS_RAD_S = 0.4


def mean_at_rest(readings: Iterator[Readings], count: int, tolerance: float = 1.0) -> Array:
    """The mean gyro and accelerometer, as two rows, once `count` readings in a row are still."""
    limits = tolerance * np.array([[_STILL_GYRO_RAD_S], [_STILL_ACCEL_M_S2]])
    latest = collections.deque(itertools.islice(readings, count), maxlen=count)
    while True:
        window = np.array([(reading["gyro"], reading["accel"]) for reading in latest])
        mean = window.mean(axis=0)
        parts = [part.mean(axis=0) for part in np.array_split(window, _PARTS)]
        moving = (np.std(parts, axis=0) > limits).any()
        if not (moving or np.abs(mean[0]).max() > _LARGEST_BIAS_RAD_S):
            return mean
        latest.append(next(readings))


class StateEstimator:
    """The IMU, turned into the torso's frame, less its bias, with gravity tracked."""

    def __init__(self, imu: Imu, mounting: Array) -> None:
        self._imu, self._mounting = imu, mounting
        self._gyro_bias = np.zeros(3)
        self._gravity: Optional[Array] = None

    def read(self, elapsed_s: float) -> Readings:
        gyro, accel = self._imu.read()
        gyro, accel = self._mounting @ gyro - self._gyro_bias, self._mounting @ accel
        if self._gravity is None:
            self._gravity = _down(accel)
        self._gravity = track_gravity(np, self._gravity, gyro, accel, elapsed_s)
        return {"gyro": gyro, "accel": accel, "gravity": self._gravity}

    def zero(self, gyro: Array, accel: Array) -> None:
        """Takes mean readings at rest: the gyro's is bias, and the accelerometer's is gravity."""
        self._gyro_bias = self._gyro_bias + gyro
        self._gravity = _down(accel)


def _down(accel: Array) -> Array:
    size = float(np.linalg.norm(accel))
    if size < 0.1 * GRAVITY_M_S2:
        raise RobotError("the IMU's accelerometer feels no gravity")
    return -accel / size


class Legs:
    """The joints, in the policy's order, and after them the servos that only hold a pose."""

    def __init__(self, servos: Servos, calibration: Calibration, names: Sequence[str]) -> None:
        self._servos = servos
        self._joints = [calibration.joints[name] for name in names]
        self._lower, self._upper = np.array([joint.travel_rad for joint in self._joints]).T
        held = calibration.held.values()
        self._held = [(joint, math.radians(joint.angle_deg)) for joint in held if joint.driven]
        self.servo_count = len(names) + len(self._held)

    def move(self, targets: Array, count: Optional[int] = None) -> Array:
        """Drives the first `count` servos, or all. Returns the targets, clamped to the travel."""
        if not np.isfinite(targets).all():
            raise RobotError("a joint target is not a finite number")
        targets = np.clip(targets, self._lower, self._upper)
        self._servos.move([*zip(self._joints, targets.tolist()), *self._held][:count])
        return targets
