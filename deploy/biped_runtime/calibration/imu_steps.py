"""Finds how the IMU is mounted, from three poses of the torso."""

import math
from enum import Enum
from typing import Dict, List

import numpy as np

from biped_runtime.calibration.dialogue import wait_for_enter
from biped_runtime.control.loop import ControlLoop
from biped_runtime.control.robot import mean_at_rest
from biped_runtime.interface import Array

LEANS_DEG = (20, 110)
DISAGREEMENT_DEG = 20
_HAND_TREMOR = 4.0  # times the movement that is allowed to a robot standing by itself


class TorsoPose(Enum):
    UPRIGHT = "Hold the torso exactly upright (a spirit level helps)"
    FORWARD = "Lean the robot forward, as in a bow, by about 45 degrees"
    LEFT = "Lean the robot to its own left by about 45 degrees"


def find_mounting(loop: ControlLoop) -> Dict[str, List[float]]:
    """The torso's forward and up, in the IMU's axes."""
    while True:
        up = _measure_up(loop, TorsoPose.UPRIGHT)
        forward = _measure_lean(loop, TorsoPose.FORWARD, up)
        # The second lean gives forward again. It catches a lean the wrong way, and halves errors.
        forward_again = np.cross(_measure_lean(loop, TorsoPose.LEFT, up), up)
        if _angle_deg(forward, forward_again) < DISAGREEMENT_DEG:
            forward = _unit(forward + forward_again)
            return {"forward": forward.round(4).tolist(), "up": up.round(4).tolist()}
        loop.console.say("Those leans were not forward and then to the robot's left. Once more.")


def _measure_lean(loop: ControlLoop, pose: TorsoPose, upright: Array) -> Array:
    """The level direction that the torso leans toward."""
    while True:
        up = _measure_up(loop, pose)
        lean_deg = _angle_deg(up, upright)
        if LEANS_DEG[0] < lean_deg < LEANS_DEG[1]:
            return _unit(upright * (up @ upright) - up)
        loop.console.say(f"That was {lean_deg:.0f} degrees. Once more.")


def _measure_up(loop: ControlLoop, pose: TorsoPose) -> Array:
    wait_for_enter(loop, pose.value, pose)
    loop.console.say("Keep it still...")
    readings = (dict(zip(("gyro", "accel"), loop.imu.read())) for _ in iter(loop.tick, None))
    return _unit(mean_at_rest(readings, loop.ticks_in(1.0), _HAND_TREMOR)[1])


def _unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)


def _angle_deg(a: Array, b: Array) -> float:
    return math.degrees(math.acos(np.clip(a @ b, -1, 1)))
