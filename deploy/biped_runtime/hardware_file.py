"""Checks `hardware.toml` and builds the drivers for it. docs/robot.md describes its keys."""

from pathlib import Path
from typing import Any, Dict, Mapping, NamedTuple, Sequence

import numpy as np
import tomlkit

from biped_runtime.errors import RobotError
from biped_runtime.hardware import mpu6050, pca9685
from biped_runtime.hardware.bus import I2cBus, open_i2c
from biped_runtime.hardware.devices import Imu, Servos
from biped_runtime.hardware.rules import NAME, TABLE, between, check_table, whole
from biped_runtime.interface import Array

VERSION = 1

# Of a joint's calibration, the control code reads `servo`, `travel_rad`, `min_deg` and `max_deg`;
# of a held joint's, `driven` and `angle_deg`.
JointCalibration = pca9685.PwmJoint
HeldCalibration = pca9685.PwmHeld


class Wiring(NamedTuple):
    bus: int = 1
    servo_address: int = 0x40
    imu_address: int = 0x68

    def open_bus(self) -> I2cBus:
        return open_i2c(self.bus, self.servo_address, self.imu_address)

    def open_servos(self, bus: I2cBus) -> Servos:
        return pca9685.Pca9685(bus, self.servo_address)

    def open_imu(self, bus: I2cBus) -> Imu:
        return mpu6050.Mpu6050(bus, self.imu_address)


class Calibration(NamedTuple):
    robot: str
    wiring: Wiring
    mounting: Array  # turns a vector from the IMU's axes into the torso's
    joints: Dict[str, JointCalibration]
    held: Dict[str, HeldCalibration]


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
    joints = {name: JointCalibration(**joint) for name, joint in values.get("joints", {}).items()}
    held = {name: HeldCalibration(**joint) for name, joint in values.get("held", {}).items()}
    return Calibration(values["robot"], wiring(values), mounting(**values["imu"]), joints, held)


def unanswered(joint: Mapping[str, Any]) -> Sequence[str]:
    known = {**JointCalibration._field_defaults, **joint}
    return [key for key in JointCalibration._fields if key not in known]


def wiring(values: Mapping[str, Any]) -> Wiring:
    return Wiring(**{key: values[key] for key in Wiring._fields})


def check_joint_count(count: int) -> None:
    if count > pca9685.CHANNELS:
        raise RobotError(
            f"this policy has {count} joints; the servo board has {pca9685.CHANNELS} channels"
        )


def mounting(forward: Sequence[float], up: Sequence[float]) -> Array:
    """From the torso's forward and up, as the IMU sees them. Up is trusted more."""
    z = np.divide(up, np.linalg.norm(up))
    y = np.cross(z, forward)
    y /= np.linalg.norm(y)
    return np.array([np.cross(y, z), y, z])


def _is_direction(x: Any) -> bool:
    numbers = isinstance(x, list) and len(x) == 3 and all(map(between(-1, 1)[0], x))
    return numbers and bool(abs(np.linalg.norm(x) - 1) < 0.02)


_DIRECTION = (_is_direction, "three numbers that make a vector of length 1")
_TOP_RULES = {
    "version": whole([VERSION], str(VERSION)),
    "robot": NAME,
    "bus": whole(range(256), "a bus number"),
    "servo_address": whole(range(0x40, 0x78), "from 0x40 to 0x77"),
    "imu_address": whole((0x68, 0x69), "0x68 or 0x69"),
}
_IMU_RULES = {"forward": _DIRECTION, "up": _DIRECTION}


def check(values: Mapping[str, Any]) -> None:
    """Raises `ValueError` for the first key or value that is wrong."""
    if type(values.get("version")) is int and values["version"] > VERSION:
        raise ValueError(f"format {values['version']} is newer than this copy of deploy/ reads")
    rules = dict(_TOP_RULES, imu=TABLE, joints=TABLE, held=TABLE)
    check_table(values, "", rules, list(_TOP_RULES))
    if values["servo_address"] == values["imu_address"]:
        raise ValueError("servo_address and imu_address are the same")
    if "imu" in values:
        check_table(values["imu"], "imu.", _IMU_RULES, list(_IMU_RULES))
        if abs(np.dot(values["imu"]["forward"], values["imu"]["up"])) > 0.05:
            raise ValueError("imu.forward and imu.up must be at right angles")
    for kind, rules, required in (
        ("joints", pca9685.JOINT_RULES, ()),
        ("held", pca9685.HELD_RULES, HeldCalibration._fields),
    ):
        joints = values.get(kind, {})
        check_table(joints, f"{kind}.", dict.fromkeys(joints, TABLE), [])
        for name, joint in joints.items():
            check_table(joint, f"{kind}.{name}.", rules, required)
    pca9685.check_channels(values)
