"""Whether a policy may drive this robot. Each check raises with one line."""

import math
from typing import Dict, Iterable

from biped_runtime.errors import RobotError
from biped_runtime.hardware_file import Calibration, JointCalibration, check_joint_count
from biped_runtime.policy import Policy

SENSORS = ("gyro", "gravity", "command")
_SLACK_RAD = 1e-4  # the policy's limits are 32-bit


def held_angles_deg(policy: Policy) -> Dict[str, float]:
    """The servos outside the legs of an imported robot, and where training had each one."""
    joints = policy.about["robot"].get("layout", {}).get("joints", {})
    return {
        name: round(math.degrees(joint["stand_rad"]), 1)
        for name, joint in joints.items()
        if joint["role"] == "held"
    }


def check_policy(policy: Policy) -> None:
    """What holds for any build: the sensors, the number of joints and the verdict."""
    missing = [name for name in policy.sensors if name not in SENSORS]
    if missing:
        raise RobotError(
            f"this policy needs {', '.join(missing)}, and the robot has only an IMU; "
            "train the task walk or rough"
        )
    check_joint_count(len(policy.joint_names))
    if [joint["name"] for joint in policy.about.get("joints", [])] != policy.joint_names:
        raise RobotError("this policy does not describe its joints; export it again")
    if not policy.passed:
        raise RobotError("this policy has not passed its walking test; train it for longer")


def check_same_robot(policy: Policy, robot: str, joint_names: Iterable[str]) -> None:
    trained_for = policy.about["robot"]["name"]
    if trained_for != robot:
        raise RobotError(
            f"this policy was trained for the robot '{trained_for}', "
            f"and the calibration is of '{robot}'"
        )
    for name in joint_names:
        if name not in policy.joint_names:
            raise RobotError(f"the calibration has a joint '{name}', which this policy has not")


def check_build(policy: Policy, calibration: Calibration) -> None:
    """What depends on this build: its joints, their servos and their travel."""
    check_same_robot(policy, calibration.robot, calibration.joints)
    for described in policy.about["joints"]:
        name = described["name"]
        if name not in calibration.joints:
            raise RobotError(f"{name} is not calibrated; run calibrate.py to finish")
        joint = calibration.joints[name]
        if joint.servo != described["servo"]:
            raise RobotError(
                f"this policy was trained with the servo '{described['servo']}' at {name}, "
                f"and the calibration has '{joint.servo}'"
            )
        check_travel(policy, name, joint)
    held_deg = held_angles_deg(policy)
    for name in sorted(set(calibration.held) - set(held_deg)):
        raise RobotError(f"the calibration holds '{name}', which this policy does not; remove it")
    for name, angle_deg in held_deg.items():
        if name not in calibration.held or calibration.held[name].angle_deg != angle_deg:
            raise RobotError(
                f"{name} is not calibrated to hold {angle_deg:g} degrees; run calibrate.py"
            )


def check_travel(policy: Policy, name: str, joint: JointCalibration) -> None:
    index = policy.joint_names.index(name)
    needed = policy.interface.lower[index], policy.interface.upper[index]
    allowed = joint.travel_rad
    if needed[0] < allowed[0] - _SLACK_RAD or needed[1] > allowed[1] + _SLACK_RAD:
        remedy = f"refit its horn (calibrate.py centre), then run calibrate.py joint {name}"
        if needed[0] < math.radians(joint.min_deg) or needed[1] > math.radians(joint.max_deg):
            remedy = "train for a robot whose joint limits are within min_deg and max_deg"
        raise RobotError(
            "{} must travel from {:.1f} to {:.1f} degrees, and its calibration allows {:.1f} to "
            "{:.1f}; ".format(name, *map(math.degrees, needed + allowed))
            + remedy
        )
