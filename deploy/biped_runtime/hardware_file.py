"""Reads and checks `hardware.toml`. docs/robot.md describes its keys."""

import difflib
import math
from pathlib import Path
from typing import Any, Callable, Dict, Mapping, NamedTuple, Sequence, Tuple, Union

import numpy as np
import tomlkit

from biped_runtime.errors import RobotError
from biped_runtime.hardware.servo_board import CHANNELS, MAX_PULSE_US, MIN_PULSE_US
from biped_runtime.interface import Array

VERSION = 1
RANGES_DEG = (180, 270)
ELSEWHERE = "none"  # the channel of a joint that something other than this board holds
GAINS = (0.8, 1.25)  # the wrong type of servo gives 2/3 or 3/2


class Wiring(NamedTuple):
    bus: int = 1
    servo_address: int = 0x40
    imu_address: int = 0x68


class PwmJoint(NamedTuple):
    channel: int
    servo: str  # the model that training simulates
    range_deg: int  # between the shortest pulse and the longest
    direction: int  # +1 if a longer pulse turns the joint in its positive direction
    centre_us: float  # the pulse for a joint angle of zero
    gain: float  # the measured pulse width per degree, over the nominal one
    min_deg: float = -180.0  # mechanical stops
    max_deg: float = 180.0

    @property
    def us_per_rad(self) -> float:
        return self.direction * self.gain * math.degrees(nominal_us_per_deg(self.range_deg))

    @property
    def travel_rad(self) -> Tuple[float, float]:
        ends = [(us - self.centre_us) / self.us_per_rad for us in (MIN_PULSE_US, MAX_PULSE_US)]
        lower, upper = math.radians(self.min_deg), math.radians(self.max_deg)
        return max(min(ends), lower), min(max(ends), upper)

    def pulse_us(self, angle_rad: float) -> float:
        return within_pulse_range(self.centre_us + self.us_per_rad * angle_rad)


class PwmHeld(NamedTuple):
    """A joint outside the legs, which keeps the one pose that training gave it."""

    channel: Union[int, str]
    pulse_us: float
    angle_deg: float  # in the robot's file, so that a change there is noticed


class Calibration(NamedTuple):
    robot: str
    wiring: Wiring
    mounting: Array  # turns a vector from the IMU's axes into the torso's
    joints: Dict[str, PwmJoint]
    held: Dict[str, PwmHeld]


def nominal_us_per_deg(range_deg: int) -> float:
    return (MAX_PULSE_US - MIN_PULSE_US) / range_deg


def within_pulse_range(pulse_us: float) -> float:
    return min(max(pulse_us, MIN_PULSE_US), MAX_PULSE_US)


def load(path: Path) -> Calibration:
    if not path.exists():
        raise RobotError(f"{path} does not exist; run calibrate.py first")
    return complete(read(path).unwrap(), path)


def read(path: Path) -> Any:
    """The file as a TOML document. What it holds is valid, but it may be unfinished."""
    try:
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
        check(document.unwrap())
    except OSError as error:
        raise RobotError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RobotError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise RobotError(f"{path}: {' '.join(str(error).split())}") from None
    return document


def complete(values: Mapping[str, Any], path: Path) -> Calibration:
    unfinished = [] if "imu" in values else ["[imu]"]
    for name, joint in values.get("joints", {}).items():
        unfinished += [f"joints.{name}.{key}" for key in unanswered(joint)]
    if unfinished:
        raise RobotError(f"{path}: {unfinished[0]} is missing; run calibrate.py to finish")
    joints = {name: PwmJoint(**joint) for name, joint in values.get("joints", {}).items()}
    held = {name: PwmHeld(**joint) for name, joint in values.get("held", {}).items()}
    return Calibration(values["robot"], wiring(values), mounting(**values["imu"]), joints, held)


def unanswered(joint: Mapping[str, Any]) -> Sequence[str]:
    return [
        key for key in PwmJoint._fields if key not in joint and key not in PwmJoint._field_defaults
    ]


def wiring(values: Mapping[str, Any]) -> Wiring:
    return Wiring(*(values[key] for key in Wiring._fields))


def mounting(forward: Sequence[float], up: Sequence[float]) -> Array:
    """From the torso's forward and up, as the IMU sees them. Up is trusted more."""
    z = np.divide(up, np.linalg.norm(up))
    y = np.cross(z, forward)
    y /= np.linalg.norm(y)
    return np.array([np.cross(y, z), y, z])


# A rule is a test for a value, and the words for what passes it.
Rule = Tuple[Callable[[Any], bool], str]


def _between(low: float, high: float) -> Rule:
    return lambda x: type(x) in (int, float) and low <= x <= high, f"from {low} to {high}"


def _whole(options: Sequence[int], words: str) -> Rule:
    return lambda x: type(x) is int and x in options, words


def _is_direction(x: Any) -> bool:
    numbers = isinstance(x, list) and len(x) == 3 and all(map(_between(-1, 1)[0], x))
    return numbers and bool(abs(np.linalg.norm(x) - 1) < 0.02)


_NAME: Rule = (lambda x: isinstance(x, str), "a name in quotes")
_TABLE: Rule = (lambda x: isinstance(x, dict), "a table")
_DIRECTION: Rule = (_is_direction, "three numbers that make a vector of length 1")
_TOP_RULES = {
    "version": _whole([VERSION], str(VERSION)),
    "robot": _NAME,
    "bus": _whole(range(256), "a bus number"),
    "servo_address": _whole(range(0x40, 0x78), "from 0x40 to 0x77"),
    "imu_address": _whole((0x68, 0x69), "0x68 or 0x69"),
}
_IMU_RULES = {"forward": _DIRECTION, "up": _DIRECTION}
_JOINT_RULES = {
    "channel": _whole(range(CHANNELS), f"a whole number from 0 to {CHANNELS - 1}"),
    "servo": _NAME,
    "range_deg": _whole(RANGES_DEG, "180 or 270"),
    "direction": _whole((1, -1), "1 or -1"),
    "centre_us": _between(MIN_PULSE_US, MAX_PULSE_US),
    "gain": _between(*GAINS),
    "min_deg": _between(-180, 0),
    "max_deg": _between(0, 180),
}
_HELD_RULES = {
    "channel": (
        lambda x: x == ELSEWHERE or _JOINT_RULES["channel"][0](x),
        f'{_JOINT_RULES["channel"][1]}, or "{ELSEWHERE}"',
    ),
    "pulse_us": _JOINT_RULES["centre_us"],
    "angle_deg": _between(-720, 720),
}


def check(values: Mapping[str, Any]) -> None:
    """Raises `ValueError` for the first key or value that is wrong."""
    if type(values.get("version")) is int and values["version"] > VERSION:
        raise ValueError(f"format {values['version']} is newer than this copy of deploy/ reads")
    rules = dict(_TOP_RULES, imu=_TABLE, joints=_TABLE, held=_TABLE)
    _check_table(values, "", rules, list(_TOP_RULES))
    if values["servo_address"] == values["imu_address"]:
        raise ValueError("servo_address and imu_address are the same")
    if "imu" in values:
        _check_table(values["imu"], "imu.", _IMU_RULES, list(_IMU_RULES))
        if abs(np.dot(values["imu"]["forward"], values["imu"]["up"])) > 0.05:
            raise ValueError("imu.forward and imu.up must be at right angles")
    for kind, rules, required in (
        ("joints", _JOINT_RULES, ()),
        ("held", _HELD_RULES, PwmHeld._fields),
    ):
        joints = values.get(kind, {})
        _check_table(joints, f"{kind}.", dict.fromkeys(joints, _TABLE), [])
        for name, joint in joints.items():
            _check_table(joint, f"{kind}.{name}.", rules, required)
    owners: Dict[int, str] = {}
    for name, channel in channels(values).items():
        if owners.setdefault(channel, name) != name:
            raise ValueError(f"{owners[channel]} and {name} are both on channel {channel}")


def channels(values: Mapping[str, Any]) -> Dict[str, int]:
    """Of the joints that are known to be on the board."""
    joints = [*values.get("joints", {}).items(), *values.get("held", {}).items()]
    return {name: x["channel"] for name, x in joints if x.get("channel", ELSEWHERE) != ELSEWHERE}


def _check_table(
    table: Mapping[str, Any], where: str, rules: Mapping[str, Rule], required: Sequence[str]
) -> None:
    for key, value in table.items():
        if key not in rules:
            near = difflib.get_close_matches(key.lower(), list(rules), n=1)
            hint = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(rules)}"
            raise ValueError(f"unknown key {where}{key}; {hint}")
        passes, words = rules[key]
        if not passes(value):
            raise ValueError(f"{where}{key} must be {words}, not {value!r}")
    for key in required:
        if key not in table:
            raise ValueError(f"{where}{key} is missing")
