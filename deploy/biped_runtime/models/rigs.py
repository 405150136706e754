"""The rigs behind `--dry-run`: the real drivers on models of the chips, with no physics."""

import numpy as np

from biped_runtime.calibration.hardware_file import ELSEWHERE, Calibration, Held, Joint, Wiring
from biped_runtime.control.clock import Clock, VirtualClock
from biped_runtime.control.console import Terminal
from biped_runtime.control.loop import Rig
from biped_runtime.control.suitability import held_angles_deg
from biped_runtime.hardware.servo_board import CENTRE_PULSE_US, CHANNELS
from biped_runtime.models.body import Body, miswired_body
from biped_runtime.models.builder import Builder
from biped_runtime.models.chips import Mpu6050, Pca9685
from biped_runtime.policy import Policy


def nominal_calibration(policy: Policy) -> Calibration:
    """Exact servos of the 180° type, on the first channels, with horns fitted at the home pose."""
    joints = {}
    for channel, (described, home_rad) in enumerate(zip(policy.about["joints"], policy.home_pose)):
        joint = Joint(channel, described["servo"], 180, 1, CENTRE_PULSE_US, 1.0)
        joints[described["name"]] = joint._replace(centre_us=joint.pulse_us(-home_rad))
    held = {
        name: Held(channel if channel < CHANNELS else ELSEWHERE, CENTRE_PULSE_US, angle_deg)
        for channel, (name, angle_deg) in enumerate(held_angles_deg(policy).items(), len(joints))
    }
    return Calibration(policy.about["robot"]["name"], Wiring(), np.eye(3), joints, held)


def upright_body(calibration: Calibration) -> Body:
    """The two chips that `calibration` describes, with nothing on the board's pins."""
    return Body(calibration.wiring, [], calibration.mounting.T, Pca9685(), Mpu6050())


def dry_run_rig(policy: Policy, calibration: Calibration, terminal: Terminal) -> Rig:
    body = upright_body(calibration)
    builder = Builder(body, policy, terminal, types=not terminal.interactive)
    return Rig(body.bus, Clock(), builder, watchdog=True)


def rehearsal_rig(policy: Policy, wiring: Wiring, terminal: Terminal) -> Rig:
    body = miswired_body(policy.home_pose, wiring, seed=0)
    return Rig(body.bus, VirtualClock(), Builder(body, policy, terminal), watchdog=False)
