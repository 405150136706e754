"""The rigs behind `--dry-run`: the real drivers on models of the chips, with no physics."""

import numpy as np

from biped_runtime.control.clock import Clock, VirtualClock
from biped_runtime.control.console import Terminal
from biped_runtime.control.loop import Rig
from biped_runtime.control.suitability import held_angles_deg
from biped_runtime.fakes.chips import FakeMpu6050, FakePca9685
from biped_runtime.fakes.robot import FakeRobot, miswired_robot
from biped_runtime.fakes.scripted_operator import ScriptedOperator
from biped_runtime.hardware.servo_board import CENTRE_PULSE_US, CHANNELS
from biped_runtime.hardware_file import ELSEWHERE, Calibration, PwmHeld, PwmJoint, Wiring
from biped_runtime.policy import Policy


def nominal_calibration(policy: Policy) -> Calibration:
    """Exact servos of the 180° type, on the first channels, with horns fitted at the home pose."""
    joints = {}
    for channel, (described, home_rad) in enumerate(zip(policy.about["joints"], policy.home_pose)):
        joint = PwmJoint(channel, described["servo"], 180, 1, CENTRE_PULSE_US, 1.0)
        joints[described["name"]] = joint._replace(centre_us=joint.pulse_us(-home_rad))
    held = {
        name: PwmHeld(channel if channel < CHANNELS else ELSEWHERE, CENTRE_PULSE_US, angle_deg)
        for channel, (name, angle_deg) in enumerate(held_angles_deg(policy).items(), len(joints))
    }
    return Calibration(policy.about["robot"]["name"], Wiring(), np.eye(3), joints, held)


def upright_robot(calibration: Calibration) -> FakeRobot:
    """The two chips that `calibration` describes, with nothing on the board's pins."""
    return FakeRobot(calibration.wiring, [], calibration.mounting.T, FakePca9685(), FakeMpu6050())


def dry_run_rig(policy: Policy, calibration: Calibration, terminal: Terminal) -> Rig:
    robot = upright_robot(calibration)
    operator = ScriptedOperator(robot, policy, terminal, types=not terminal.interactive)
    return Rig(robot.bus, Clock(), operator, watchdog=True)


def rehearsal_rig(policy: Policy, wiring: Wiring, terminal: Terminal) -> Rig:
    robot = miswired_robot(policy.home_pose, wiring, seed=0)
    return Rig(robot.bus, VirtualClock(), ScriptedOperator(robot, policy, terminal), watchdog=False)
