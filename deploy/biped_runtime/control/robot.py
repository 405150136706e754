"""The calibrated robot: readings in the torso's frame, targets in joint angles."""

import collections
from typing import Deque, Dict, Optional, Sequence

import numpy as np

from biped_runtime.errors import RobotError
from biped_runtime.gravity import GRAVITY_M_S2, track_gravity
from biped_runtime.hardware.imu import Imu
from biped_runtime.hardware.servo_board import ServoBoard
from biped_runtime.hardware_file import ELSEWHERE, Calibration
from biped_runtime.interface import Array

SENSORS = ("gyro", "gravity", "command")
# Deviations among the means of a window's parts: servo hum averages out of them, a sway does not.
_STILL_GYRO_RAD_S, _STILL_ACCEL_M_S2, _PARTS = 0.02, 0.15, 5
_LARGEST_BIAS_RAD_S = 0.4


class Stillness:
    """Averages the IMU over the latest samples, once they show no movement."""

    def __init__(self, samples: int, tolerance: float = 1.0) -> None:
        self._window: Deque[Array] = collections.deque(maxlen=samples)
        self._limits = tolerance * np.array([[_STILL_GYRO_RAD_S], [_STILL_ACCEL_M_S2]])

    def add(self, gyro: Array, accel: Array) -> Optional[Array]:
        """The mean gyro and accelerometer as two rows, or None while there is movement."""
        self._window.append((gyro, accel))
        if len(self._window) != self._window.maxlen:
            return None
        window = np.array(self._window)
        mean = window.mean(axis=0)
        parts = [part.mean(axis=0) for part in np.array_split(window, _PARTS)]
        moving = (np.std(parts, axis=0) > self._limits).any()
        return None if moving or np.abs(mean[0]).max() > _LARGEST_BIAS_RAD_S else mean


class StateEstimator:
    """The IMU, turned into the torso's frame, less its bias, with gravity tracked."""

    def __init__(self, imu: Imu, mounting: Array) -> None:
        self._imu, self._mounting = imu, mounting
        self._gyro_bias = np.zeros(3)
        self._gravity: Optional[Array] = None

    def read(self, elapsed_s: float) -> Dict[str, Array]:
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

    def __init__(self, board: ServoBoard, calibration: Calibration, names: Sequence[str]) -> None:
        self._board = board
        self._joints = [calibration.joints[name] for name in names]
        self._lower, self._upper = np.array([joint.travel_rad for joint in self._joints]).T
        held = [joint for joint in calibration.held.values() if joint.channel != ELSEWHERE]
        self._held_us = [(int(joint.channel), joint.pulse_us) for joint in held]
        self.servos = len(names) + len(held)

    def move(self, targets: Array, count: Optional[int] = None) -> Array:
        """Drives the first `count` servos, or all. Returns the targets, clamped to the travel."""
        if not np.isfinite(targets).all():
            raise RobotError("a joint target is not a finite number")
        targets = np.clip(targets, self._lower, self._upper)
        pairs = zip(self._joints, targets.tolist())
        pulses_us = [(joint.channel, joint.pulse_us(angle)) for joint, angle in pairs]
        self._board.send(dict((pulses_us + self._held_us)[:count]))
        return targets
