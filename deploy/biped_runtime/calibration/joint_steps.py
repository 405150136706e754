"""Calibrates one joint. Only its servo is on, and only the builder takes it toward a stop."""

import math
from typing import Any, Callable, Dict, Mapping, Optional

import numpy as np

from biped_runtime import hardware_file
from biped_runtime.calibration import words
from biped_runtime.calibration.dialogue import ask, wait_for_enter
from biped_runtime.calibration.servo_steps import ServoSteps
from biped_runtime.control import poses
from biped_runtime.control.loop import ControlLoop
from biped_runtime.hardware.servo_board import CENTRE_PULSE_US
from biped_runtime.hardware_file import GAINS, RANGES_DEG, PwmJoint
from biped_runtime.policy import Policy

NUDGE_DEG = 10
_MARKS_DEG = (90, 45, 30, 20)  # easy to check, best first; less would measure only the eye's error


class JointSteps(ServoSteps):
    def __init__(
        self, loop: ControlLoop, policy: Policy, name: str, answers: Mapping[str, Any]
    ) -> None:
        """`answers` are the keys of the joint's table that are known already."""
        index = policy.joint_names.index(name)
        super().__init__(loop, name, answers)
        self._described = policy.about["joints"][index]
        self._words = words.describe(self._described)
        stops = dict(PwmJoint._field_defaults, **answers)
        limits_rad = np.radians([stops["min_deg"], stops["max_deg"]])
        needed_rad = policy.interface.lower[index], policy.interface.upper[index]
        self._travel_rad = np.clip(needed_rad, *limits_rad)
        self._rest_rad = float(np.clip(poses.crouch(policy.interface)[index], *limits_rad))

    def calibrate(
        self, taken: Mapping[int, str], keep: Callable[[Dict[str, Any]], None]
    ) -> PwmJoint:
        """Asks for what is missing, and calls `keep` after each answer."""
        steps = {
            "channel": lambda: int(self._ask_channel(taken)),
            "servo": lambda: self._described["servo"],
            "range_deg": self._ask_range,
            "direction": self._find_direction,
            "centre_us": lambda: self._jog_to(0.0),
            "gain": self._find_gain,
        }
        while hardware_file.unanswered(self.answers):
            key = hardware_file.unanswered(self.answers)[0]
            answer = steps[key]()
            if answer is not None:  # else the step has withdrawn an earlier answer
                self.answers[key] = answer
            keep(self.answers)
        return self._rest()

    def trim(self, keep: Callable[[Dict[str, Any]], None]) -> PwmJoint:
        joint = PwmJoint(**self.answers)
        self._switch_on(joint.pulse_us(self._rest_rad))
        self._ease_to(joint.centre_us)
        self.answers["centre_us"] = self._jog_to(0.0)
        keep(self.answers)
        return self._rest()

    def _ask_range(self) -> int:
        # No default: software cannot tell the two apart, and a guess scales every motion.
        question = f"{self._name}: is its servo the 180 or the 270 degree type?"
        return int(ask(self._loop, question, [str(degrees) for degrees in RANGES_DEG]))

    def _find_direction(self) -> Optional[int]:
        answer = "r"
        while answer == "r":
            self._switch_on(CENTRE_PULSE_US)
            self._ease_to(CENTRE_PULSE_US)
            wait_for_enter(self._loop, f"{self._name}: it will make one small move. Watch it")
            self._ease_to(CENTRE_PULSE_US + NUDGE_DEG * self._us_per_deg())
            self._say(f"  1: {self._words.positive}\n  2: {self._words.negative}")
            self._say("  r: show it again\n  n: this joint did not move")
            answer = ask(self._loop, f"{self._name}: what did you see?", ["1", "2", "r", "n"])
        self._ease_to(CENTRE_PULSE_US)
        if answer != "n":
            return 1 if answer == "1" else -1
        self._say("Check the servo supply's switch, and which channel the joint is plugged into.")
        self._switch_off()
        del self.answers["channel"]
        return None

    def _find_gain(self) -> Optional[float]:
        mark_deg = self._mark_deg()
        moved_us = self._jog_to(math.radians(mark_deg)) - self.answers["centre_us"]
        gain = moved_us / (self.answers["direction"] * mark_deg * self._us_per_deg())
        if GAINS[0] <= gain <= GAINS[1]:
            return round(gain, 3)
        self._say(
            f"That took {gain:.2f} times the pulse that a {self.answers['range_deg']} degree servo "
            "needs, so its type, its direction or an angle was wrong. Once more."
        )
        for key in ("range_deg", "direction", "centre_us"):
            del self.answers[key]
        return None

    def _mark_deg(self) -> float:
        """A second angle to measure at: within the travel if it can be, away from the other leg."""
        lower, upper = map(math.degrees, self._travel_rad)
        sign = 1 if upper >= -lower - 1 else -1
        if self._described["role"] in ("hip_yaw", "hip_roll"):
            sign = self._described["sign"] * (1 if self._described["side"] == "left" else -1)
        room = upper if sign > 0 else -lower
        return sign * next((mark for mark in _MARKS_DEG if mark + 4 <= room), _MARKS_DEG[-1])

    def _jog_to(self, angle_rad: float) -> float:
        """Lets the builder move the joint to an angle, and returns the pulse that holds it."""
        said = self._words
        return self._jog(said.pose(angle_rad), said.positive, said.negative)

    def _rest(self) -> PwmJoint:
        joint = PwmJoint(**self.answers)
        self._ease_to(joint.pulse_us(self._rest_rad))
        self._loop.pause(poses.ENABLE_GAP_S)
        self._switch_off()
        return joint

    def _us_per_deg(self) -> float:
        return hardware_file.nominal_us_per_deg(self.answers["range_deg"])

    def _ease_to(self, pulse_us: float) -> None:
        us_per_rad = math.degrees(self._us_per_deg())
        start, end = np.array([self._pulse_us, pulse_us]) / us_per_rad
        for angle_rad in poses.easing(self._loop, start, end):
            self._loop.tick()
            self._send(round(angle_rad * us_per_rad))
