"""Builds a policy's interface: what it reads, and how its actions move the joints."""

import numpy as np

from biped_runtime.interface import Interface
from mjx_biped.settings.config import Config
from mjx_biped.settings.task import Commands
from mjx_biped.sim.anatomy import Anatomy, leg_move
from mjx_biped.sim.model import SIDES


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
    spread = np.abs(matrix).sum(0)
    below = np.minimum(spread - swings.min(0), actions.reach_rad)
    above = np.minimum(spread + swings.max(0), actions.reach_rad)
    low, high = np.array(command_bounds(config.commands))
    if config.commands.standing_share or config.commands.zero_share:
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    lower = np.maximum(home - below, anatomy.limits[:, 0])
    upper = np.minimum(home + above, anatomy.limits[:, 1])
    arrays = (x.astype(np.float32) for x in (home, matrix, swings, lower, upper, low, high))
    gait_ticks = 2 * max(1, round(actions.gait_period_s * config.env.control_hz / 2))
    return Interface(config.env.inputs, config.env.history, gait_ticks, *arrays)
