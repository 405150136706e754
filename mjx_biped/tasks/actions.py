"""Builds a policy's interface: what it reads, and how its actions move the joints."""

import numpy as np

from biped_runtime.interface import Interface
from mjx_biped.settings.config import Config
from mjx_biped.settings.task import Commands
from mjx_biped.sim.anatomy import Anatomy, leg_move
from mjx_biped.sim.contacts import SIDES


def command_bounds(commands: Commands) -> tuple[list[float], list[float]]:
    ranges = commands.forward_m_s, commands.sideways_m_s, commands.turn_rad_s
    return [low for low, _ in ranges], [high for _, high in ranges]


def build_interface(config: Config, anatomy: Anatomy) -> Interface:
    """One action a joint, each the move that its joint leads; so actions mirror as joints do."""
    actions, joints, home = config.actions, anatomy.joints, anatomy.home_pose
    matrix = np.array(
        [
            joint.sign * getattr(actions, f"{joint.role}_rad") * leg_move(joints, *joint[1:3])
            for joint in joints
        ]
    )
    swings = actions.swing_fold_rad * np.array([leg_move(joints, side, "knee") for side in SIDES])
    low, high = np.array(command_bounds(config.commands))
    if config.commands.standing_share or config.commands.zero_share:
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    gait_ticks = 4 * max(1, round(actions.gait_period_s * config.env.control_hz / 4))
    strides = actions.stride_share * _strides(anatomy, gait_ticks / config.env.control_hz)

    spread = np.abs(matrix).sum(0) + np.maximum(-low, high) @ np.abs(strides)
    below = np.minimum(spread - swings.min(0), actions.reach_rad)
    above = np.minimum(spread + swings.max(0), actions.reach_rad)
    lower = np.maximum(home - below, anatomy.limits[:, 0])
    upper = np.minimum(home + above, anatomy.limits[:, 1])
    arrays = home, matrix, swings, lower, upper, low, high, strides
    return Interface(config.env.inputs, config.env.history, gait_ticks, *map(np.float32, arrays))


def _strides(anatomy: Anatomy, period_s: float) -> np.ndarray:
    """The pose as the left foot leaves the floor, for a unit of each command.

    A foot stands for half the period, so it is then a quarter period's travel behind the hip.
    """
    per_unit = {"hip_pitch": 1 / anatomy.pitch_lever_m, "hip_roll": -1 / anatomy.roll_lever_m}
    rows = [
        radians * (leg_move(anatomy.joints, "left", role) - leg_move(anatomy.joints, "right", role))
        for role, radians in (per_unit | {"hip_yaw": -1.0}).items()
    ]
    return period_s / 4 * np.array(rows)
