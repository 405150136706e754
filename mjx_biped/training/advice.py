"""Why a run failed its test, as far as its settings and its verdict show, and what to try."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from biped_runtime.header import Verdict
from mjx_biped.evaluation import walking_test
from mjx_biped.evaluation.judges import judge_for
from mjx_biped.settings import tiers
from mjx_biped.settings.config import Config
from mjx_biped.settings.scaling import command_units
from mjx_biped.tasks.actions import command_bounds

SATURATED_SHARE = 0.45  # of the time; the shipped policy's knees are at full voltage for a quarter
SHORT_SHARE = 0.6  # of the default budget's updates
REWARD_FACTOR = 1.5
TRACKING = {"followed", "speed_error_m_s", "turn_error_rad_s"}
COMMANDS = ("forward_m_s", "sideways_m_s", "turn_rad_s")


class Advice(NamedTuple):
    cause: str
    flags: list[object]  # of the next `train` command; none if no setting can help


def advise(config: Config, folder: Path, verdict: Verdict, steps: int) -> Advice:
    judge, failed = judge_for(config.task), set(verdict["failed"])
    again: list[object] = ["--init-from", folder]
    if (
        failed & TRACKING
        and isinstance(judge, walking_test.WalkingTest)
        and (wider := _wider_commands(config))
    ):
        return Advice("The test gives commands that this run never trained on.", again + wider)

    loop, usual = config.loop, tiers.default_steps(config.task, config.algo, tiers.CPU)
    assert loop.num_envs and loop.actor_updates
    share = steps / loop.num_envs * loop.actor_updates / (usual / tiers.CPU.num_envs)
    if share < SHORT_SHARE:
        return Advice(f"This run made only {share:.0%} of the default budget's updates.", again)
    joint, saturation = max(verdict["saturation"].items(), key=lambda item: item[1])
    if saturation > SATURATED_SHARE:
        return Advice(
            f"The servo at {joint} is at full voltage for {saturation:.0%} of the time, so it is "
            "too weak or too slow for this robot. Check supply_v, the masses and the servo's "
            "figures in the robot file; if they are right, the robot needs stronger servos.",
            [],
        )
    if "upright" in failed and (wider := _wider_ranges(config)):
        return Advice(
            "The test's robots vary more than those that this run trained on.", again + wider
        )
    if config.algo == "ddpg":
        return Advice(
            "DDPG's scalar critic learns least well of the four.",
            ["--config", folder / "config.toml", "--algo", "d4pg"],
        )
    terms = sorted({x.paid_by for x in judge.limits if x.measure in failed} & config.reward.keys())
    for name in terms:
        weight = REWARD_FACTOR * config.reward[name].weight
        again += [f"--reward.{name}.weight", f"{weight if weight > 0 else 1:.3g}"]
    cause = (
        "The reward pays too little for what it failed on." if terms else "It needs more training."
    )
    return Advice(f"Its budget and its servos look sufficient. {cause}" if terms else cause, again)


def _wider_commands(config: Config) -> list[object]:
    asked = walking_test.COMMANDS * command_units(config.robot.size)
    flags: list[object] = []
    for name, low, high, column in zip(
        COMMANDS, *command_bounds(config.commands), asked.T, strict=True
    ):
        both = column if name == "forward_m_s" else np.r_[column, -column]
        if both.min() < low - 0.01 or both.max() > high + 0.01:
            ends = min(low, both.min()), max(high, both.max())
            flags += ["--" + name.replace("_", "-"), *(f"{x:.3g}" for x in ends)]
    return flags


def _wider_ranges(config: Config) -> list[object]:
    flags: list[object] = []
    for name, tested in judge_for(config.task).ranges:
        trained = getattr(config.randomization, name)
        if isinstance(tested, tuple) and (tested[0] < trained[0] or tested[1] > trained[1]):
            ends = min(tested[0], trained[0]), max(tested[1], trained[1])
            flags += ["--" + name.replace("_", "-"), *ends]
    return flags
