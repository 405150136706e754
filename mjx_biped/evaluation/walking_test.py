"""The walking test. docs/evaluation.md defines it. Its figures are for the stock robot."""

from typing import ClassVar, NamedTuple

import jax
import numpy as np

from biped_runtime import Policy
from biped_runtime.header import Verdict
from mjx_biped.evaluation import gait_figures
from mjx_biped.evaluation.judges import TEST_SEED, VALIDATION_SEED, Episodes, Judge, mean
from mjx_biped.evaluation.limits import Limit, Measures
from mjx_biped.evaluation.simulator import (
    Controller,
    Frame,
    PhysicsSetup,
    Simulator,
    robot_of,
    simulator_for,
)
from mjx_biped.settings.base import Table
from mjx_biped.settings.scaling import LENGTH, RATE, SPEED, TIME, command_units
from mjx_biped.settings.task import Randomization

COMMANDS = np.array(
    [(0.2, 0, 0), (0.3, 0, 0), (-0.1, 0, 0), (0, 0.08, 0), (0, 0, 0.6), (0.15, 0, -0.4), (0, 0, 0)]
)
SECONDS, SETTLING_S = 10, 1
PUSH_M_S, PUSH_EVERY_S = 0.3, 3
EPISODES = 15
LEVEL = "level floor"
# Spelt out, so that a change to training's defaults never changes the test.
RANGES = Randomization(
    floor_friction=(0.5, 1.0),
    mass_factor=(0.9, 1.1),
    part_spread=0.08,
    com_shift_m=0.006,
    gain_factor=(0.7, 1.5),
    torque_factor=(0.8, 1.1),
    speed_factor=(0.9, 1.1),
    armature_factor=(0.5, 2.0),
    joint_friction_factor=(0.5, 1.8),
    play_factor=(0.6, 1.3),
    delay_s=(0.015, 0.04),
    zero_offset_deg=2.0,
    imu_tilt_deg=2.0,
    imu_lag_s=(0.003, 0.006),
    gyro_bias_rad_s=0.01,
    gyro_noise_rad_s=0.03,
    accel_noise_m_s2=0.2,
    gravity_noise=0.01,
    filter_share=1.0,
)
UPRIGHT = Limit(
    "upright",
    "Upright",
    "{:.1%}",
    "episodes without a fall",
    to_pass=0.95,
    excellent=0.99,
    paid_by="alive",
)
FOLLOWED = Limit(
    "followed",
    "Command achieved",
    "{:.0%}",
    "the share of the speed or turn asked for that it makes, on its worst command",
    to_pass=0.5,
    excellent=0.75,
    paid_by="tracking",
)
LIMITS = (
    UPRIGHT,
    Limit(
        "speed_error_m_s",
        "Speed error",
        "{:.3f} m/s",
        "between the commanded and the mean speed",
        False,
        0.05,
        0.025,
        SPEED,
        "tracking",
    ),
    Limit(
        "turn_error_rad_s",
        "Turn error",
        "{:.3f} rad/s",
        "between the commanded and the mean turning rate",
        False,
        0.15,
        0.06,
        RATE,
        "tracking",
    ),
    FOLLOWED,
    Limit(
        "foot_lift_mm",
        "Foot lift",
        "{:.1f} mm",
        "how high the lower foot rises in a step",
        True,
        12,
        15,
        LENGTH,
        "foot_height",
    ),
    Limit(
        "upright_pushed",
        "Upright, pushed",
        "{:.1%}",
        "episodes without a fall, with a push every few seconds",
        excellent=0.9,
    ),
)


class Rollout(NamedTuple):
    simulator: Simulator
    frames: Frame
    settling_steps: int
    commands: np.ndarray  # (robots, 3)
    pushed: np.ndarray  # (robots,)

    @property
    def upright(self) -> np.ndarray:
        return ~self.frames.fallen[-1]

    @property
    def settled(self) -> Frame:
        return jax.tree.map(lambda x: x[self.settling_steps :], self.frames)

    def episodes(self) -> Episodes:
        return {
            "upright": self.upright,
            "pushed": self.pushed,
            "ground": np.full(len(self.pushed), LEVEL),
            "command": self.commands,
            "error": np.abs(self.settled.velocity.mean(0) - self.commands),
            "lift_m": np.percentile(self.settled.clearance, 95, axis=0).min(axis=1),
        }


def measure(episodes: Episodes) -> Measures:
    upright, pushed, commands, error = (
        episodes[x] for x in ("upright", "pushed", "command", "error")
    )
    measures: Measures = dict.fromkeys(limit.measure for limit in LIMITS)
    measures |= {"upright": mean(upright[~pushed]), "upright_pushed": mean(upright[pushed])}
    counted = upright & ~pushed
    moving = counted & commands.any(axis=1)
    if not moving.any():
        return measures

    followed = []
    for command in np.unique(commands, axis=0):
        errors = error[counted & (commands == command).all(axis=1)]
        for i in np.flatnonzero(command):
            followed.append(1 - errors[:, i].mean() / abs(command[i]) if len(errors) else 0)
    return measures | {
        "speed_error_m_s": mean(np.linalg.norm(error[counted, :2], axis=1)),
        "turn_error_rad_s": mean(error[counted, 2]),
        "followed": float(min(followed)),
        "foot_lift_mm": 1000 * mean(episodes["lift_m"][moving]),
    }


def merit(measures: Measures, size: float = 1.0) -> float:
    if measures["followed"] is None:
        return -10.0
    measures = {x.measure: (measures[x.measure] or 0) / size**x.power for x in LIMITS}
    return (
        8 * measures["upright"]
        + 1.5 * measures["upright_pushed"]
        + measures["followed"]
        + 2 * min(measures["foot_lift_mm"] / 15, 1)
        - measures["speed_error_m_s"] / 0.05
        - measures["turn_error_rad_s"] / 0.2
    )


class WalkingTest(Judge):
    name, ranges, physics, episodes = "walking test", RANGES, PhysicsSetup(), EPISODES
    limits: tuple[Limit, ...] = LIMITS
    pushes: ClassVar[Table] = {"push_m_s": PUSH_M_S}

    def __init__(self, asked: np.ndarray | None = None) -> None:
        """`asked` replaces the commands. The gait figures are of the first."""
        self._asked = asked

    def run(
        self,
        policy: Policy,
        episodes: int,
        pushed_episodes: int,
        seed: int = TEST_SEED,
        physics: PhysicsSetup = PhysicsSetup(),
        controller: Controller | None = None,
    ) -> Rollout:
        """Simulates every command, `episodes` times as it is and `pushed_episodes` times pushed.

        A `controller` drives the robots in the policy's place. On uneven ground, each round of the
        commands is on the next tile.
        """
        size, terrain = robot_of(policy).size, physics.contacts.terrain
        asked = COMMANDS * command_units(size) if self._asked is None else self._asked
        commands = np.tile(asked, (episodes + pushed_episodes, 1))
        rounds = np.arange(len(commands)) // len(asked)
        pushed, (ranges, settings) = rounds >= episodes, self.conditions(policy)
        simulator = simulator_for(policy, len(commands), physics)
        simulator.reset(ranges, seed, rounds % len(terrain.tiles) if terrain else 0)

        hz, rng = round(policy.control_hz * size**TIME), np.random.default_rng([seed, 1])
        pushes = np.zeros((SECONDS * hz, len(commands), 2))
        for robot in np.flatnonzero(pushed):
            first = rng.integers(SETTLING_S * hz, PUSH_EVERY_S * hz)  # at any point of the gait
            when = np.arange(first, len(pushes), PUSH_EVERY_S * hz)
            angle = rng.uniform(0, 2 * np.pi, len(when))
            pushes[when, robot] = settings.push_m_s * np.column_stack(
                [np.cos(angle), np.sin(angle)]
            )
        frames = simulator.record(controller or policy, commands, pushes)
        return Rollout(simulator, frames, SETTLING_S * hz, commands, pushed)

    def validate(self, policy: Policy) -> tuple[float, Measures]:
        measures = measure(self.run(policy, 5, 3, VALIDATION_SEED).episodes())
        return merit(measures, robot_of(policy).size), measures

    def first_round(self, policy: Policy, episodes: int, seed: int) -> tuple[Episodes, Verdict]:
        rollout = self.run(policy, episodes, episodes, seed)
        calm = rollout.upright & ~rollout.pushed
        first = calm & (rollout.commands == rollout.commands[0]).all(axis=1)
        figures = gait_figures.describe(
            rollout.simulator, rollout.frames, first, calm, rollout.settling_steps
        )
        return rollout.episodes(), figures

    def another_round(self, policy: Policy, seed: int, unclear: list[str]) -> Episodes:
        """With no pushes, since they decide nothing."""
        return self.run(policy, 2 * EPISODES, 0, seed).episodes()

    def measure(self, episodes: Episodes) -> Measures:
        return measure(episodes)


JUDGE = WalkingTest()
