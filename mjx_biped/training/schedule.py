"""Spends a budget of steps or of minutes, in calls short enough to be interrupted."""

import math
import time

import numpy as np

from mjx_biped.settings.config import Config

CALL_S = 0.5
# On a CPU, XLA holds a call's scratch memory until it returns: about 1 MB an iteration.
MOST_ITERATIONS = 100


class Schedule:
    """`progress` runs from 0 to 1, and sets learning rates and noise.

    With a budget of steps it depends on the iteration alone, however the calls are cut.
    """

    def __init__(self, config: Config, robots: int, began: float) -> None:
        self.iteration, self.progress = 0, 0.0
        self.total = math.ceil(config.steps / robots) if config.steps else None
        self.deadline = began + 60 * (config.minutes or math.inf)
        self.reserve_s = 0.0  # kept for the judging still to come
        self._iteration_s: float | None = None

    def plan(self, until: float) -> tuple[np.ndarray, np.ndarray]:
        """The next call's `span` and `pace`; it does not run past the progress `until`."""
        count = 1 if self._iteration_s is None else CALL_S / self._iteration_s
        if self.total:
            slope, offset = 1 / self.total, 0.0
            left = math.ceil(until * self.total) - self.iteration
        else:
            each_s = self._iteration_s or 1e-3
            slope = (1 - self.progress) * each_s / max(self.seconds_left(), each_s)
            offset = self.progress - slope * self.iteration
            left = math.ceil((until - self.progress) / slope)
        stop = self.iteration + max(1, int(min(count, left, MOST_ITERATIONS)))
        self._planned = stop, (stop / self.total if self.total else offset + slope * stop + 1e-9)
        return np.array([self.iteration, stop], np.int32), np.array([offset, slope], np.float32)

    def done(self, seconds: float) -> None:
        """The planned call took this long."""
        self._iteration_s = seconds / (self._planned[0] - self.iteration)
        self.iteration, self.progress = self._planned[0], min(self._planned[1], 1.0)

    def seconds_left(self) -> float:
        """Of training itself."""
        if self.total:
            return (self.total - self.iteration) * (self._iteration_s or 0)
        return max(self.deadline - self.reserve_s - time.time(), 0)
