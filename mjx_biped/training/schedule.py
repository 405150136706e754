"""Spends a budget of steps or of minutes, in calls short enough to be interrupted."""

import math

import numpy as np

from mjx_biped.settings.config import Config

CALL_S = 0.5
# On a CPU, XLA holds a call's scratch memory until it returns: about 1 MB an iteration.
MOST_ITERATIONS = 100


class Schedule:
    """`progress` runs from 0 to 1, and sets learning rates and noise.

    With a budget of steps it depends on the iteration alone, however the calls are cut. An
    extension goes through the second half of the schedule again.
    """

    def __init__(self, config: Config, robots: int) -> None:
        self.iteration, self.progress, self.extension = 0, 0.0, 0
        self._iterations = math.ceil((config.steps or 0) / robots)
        self._seconds = 60 * (config.minutes or 0)
        self._stages = [(i + 1) / config.loop.validations for i in range(config.loop.validations)]
        self._iteration_s = CALL_S

    def plan(self) -> tuple[np.ndarray, np.ndarray]:
        """The next call's `span` and `pace`. It does not run past the next validation."""
        self._stage = next(stage for stage in self._stages if stage > self.progress)
        if self._iterations:
            slope, offset = 1 / self._iterations, -self._repeated / self._iterations
            left = math.ceil(self._stage * self._iterations) + self._repeated - self.iteration
        else:
            slope = self._iteration_s / self._seconds
            offset = self.progress - slope * self.iteration
            left = math.ceil((self._stage - self.progress) / slope)
        self._count = max(1, int(min(CALL_S / self._iteration_s, left, MOST_ITERATIONS)))
        span = np.array([self.iteration, self.iteration + self._count], np.int32)
        return span, np.array([offset, slope], np.float32)

    def done(self, seconds: float) -> bool:
        """The planned call took this long. Returns whether a validation is due."""
        self._iteration_s = max(seconds, 1e-6) / self._count
        self.iteration += self._count
        if self._iterations:
            self.progress = self._share_done()
        else:
            self.progress = min(self.progress + seconds / self._seconds, 1.0)
        return self.progress >= self._stage

    def extend(self) -> None:
        self.extension += 1
        self.progress = self._share_done() if self._iterations else 0.5

    def seconds_left(self) -> float:
        return (1 - self.progress) * (self._seconds or self._iterations * self._iteration_s)

    def iterations_left(self) -> float:
        return (1 - self.progress) * self._iterations if self._iterations else math.inf

    def _share_done(self) -> float:
        return (self.iteration - self._repeated) / self._iterations

    @property
    def _repeated(self) -> int:
        return self.extension * (self._iterations // 2)
