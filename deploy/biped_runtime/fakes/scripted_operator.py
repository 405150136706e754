"""A model of the person at the keyboard: reads the prompts, looks at the robot, and types."""

import math
import random
import re
from typing import Iterator, Optional

from biped_runtime.calibration import imu_steps, words
from biped_runtime.control import run, steering
from biped_runtime.control.clock import Clock
from biped_runtime.control.console import ENTER, Console
from biped_runtime.control.loop import Rig
from biped_runtime.fakes.robot import FakeRobot
from biped_runtime.policy import Policy

EYE_ERROR_DEG = 1.0  # the most that an angle, or the upright, is misjudged by
LEAN_ERROR_DEG = 5.0  # how far a lean strays sideways
_JOG = re.compile(r"move it until (?:(.*) by (\d+) degrees from where )?")


class ScriptedOperator(Console):
    """Passes all text on to `screen`. With `types=False` the keys come from there too."""

    def __init__(
        self,
        robot: FakeRobot,
        policy: Policy,
        screen: Optional[Console] = None,
        types: bool = True,
        seed: int = 0,
    ) -> None:
        self._robot, self._screen, self._types = robot, screen, types
        self._joints = policy.about["joints"]
        self._names = policy.joint_names
        self._random = random.Random(seed)
        self._typing: Iterator[str] = iter(())
        self._watched_rad = 0.0

    def rig(self, clock: Clock, watchdog: bool = False) -> Rig:
        return Rig(self._robot.bus, clock, self, watchdog)

    def keys(self) -> str:
        typed = self._screen.keys() if self._screen else ""
        return next(self._typing, "") if self._types else typed

    def write(self, text: str) -> None:
        if self._screen:
            self._screen.write(text)
        self._use_hands(text)
        about = [text.startswith(f"{name}: ") for name in self._names]
        if any(about):
            self._typing = self._about_joint(about.index(True), text)
        elif steering.HELP in text:
            self._typing = iter(lambda: "w", None)
        elif "(y/n)" in text:
            self._typing = iter(["y" + ENTER])
        elif "press Enter" in text or "which channel" in text:  # the latter of a held joint
            self._typing = iter([ENTER])

    def _use_hands(self, text: str) -> None:
        if imu_steps.UPRIGHT in text:
            self._robot.hold([self._error(EYE_ERROR_DEG), self._error(EYE_ERROR_DEG), 1])
        elif imu_steps.FORWARD in text:  # the sky is then behind the torso
            self._robot.hold([-1, self._error(LEAN_ERROR_DEG), 1])
        elif imu_steps.LEFT in text:
            self._robot.hold([self._error(LEAN_ERROR_DEG), -1, 1])
        elif run.GO_AHEAD in text:
            self._robot.on_floor = True

    def _about_joint(self, index: int, text: str) -> Iterator[str]:
        servo, jog = self._robot.servos[index], _JOG.search(text)
        if "which channel" in text:
            yield f"{servo.channel}{ENTER}"
        elif "degree type" in text:
            yield f"{servo.range_deg}{ENTER}"
        elif "what did you see" in text:
            moved_rad = self._robot.angles()[index] - self._watched_rad
            yield ("1" if moved_rad > 0 else "2" if moved_rad < 0 else "n") + ENTER
        elif jog:
            sign = 1 if jog.group(1) == words.describe(self._joints[index]).positive else -1
            goal_rad = sign * math.radians(int(jog.group(2) or 0))
            yield from self._jog(index, goal_rad + self._error(EYE_ERROR_DEG))
        else:
            self._watched_rad = self._robot.angles()[index]
            yield ENTER

    def _jog(self, index: int, goal_rad: float) -> Iterator[str]:
        """Taps keys until the joint looks right, or no longer moves."""
        angles = []
        while True:
            angles.append(self._robot.angles()[index])
            error_deg = math.degrees(goal_rad - angles[-1])
            if abs(error_deg) < 0.5 or angles.count(angles[-1]) > 2:
                break
            far = abs(error_deg) > 6
            yield ("w" if far else "d") if error_deg > 0 else ("s" if far else "a")
            yield from [""] * (5 if far else 0)
        yield ENTER

    def _error(self, most_deg: float) -> float:
        return math.radians(self._random.uniform(-most_deg, most_deg))
