"""All that the control code knows of the servos and the IMU. A driver subclasses one of these."""

from abc import ABC, abstractmethod
from typing import Any, List, Sequence, Tuple

import numpy as np

from biped_runtime.errors import RobotError
from biped_runtime.interface import Array

FROZEN_REPEATS = 2  # a live chip's noise never repeats a whole sample


class Servos(ABC):
    """All of a robot's servos. They start with their outputs off."""

    @abstractmethod
    def move(self, targets: Sequence[Tuple[Any, float]]) -> None:
        """Sends one pose: for each servo to drive, its calibration and its angle in radians."""

    @abstractmethod
    def check(self) -> None:
        """Called every tick. Raises `RobotError` if the servos can no longer be trusted."""

    @abstractmethod
    def off(self) -> None:
        """Releases every servo or raises `RobotError`. The watchdog's process calls it too."""


class Imu(ABC):
    _last: Sequence[float] = ()
    _repeats = 0

    @abstractmethod
    def sample(self) -> List[float]:
        """The gyro's x, y and z (rad/s), the accelerometer's (m/s²), then any other readings."""

    def read(self) -> Tuple[Array, Array]:
        """The gyro and the accelerometer, in the chip's own axes."""
        sample = self.sample()
        self._repeats = self._repeats + 1 if sample == self._last else 0
        self._last = sample
        if self._repeats >= FROZEN_REPEATS:
            raise RobotError("the IMU froze: its readings no longer change")
        return np.array(sample[:3]), np.array(sample[3:6])
