"""The walking test. docs/evaluation.md defines it. Its figures are for the stock robot."""

from typing import Any, NamedTuple

import numpy as np

from biped_runtime import Policy
from mjx_biped.evaluation import gait_figures
from mjx_biped.evaluation.simulator import Controller, Frame, Rig, robot_of, simulator_for
from mjx_biped.evaluation.verdict import Limit, Measures, verdict
from mjx_biped.settings.scaling import LENGTH, RATE, SPEED, TIME, command_units
from mjx_biped.settings.task import Randomization

NAME = "walking test"
COMMANDS = np.array(
    [(0.2, 0, 0), (0.3, 0, 0), (-0.1, 0, 0), (0, 0.08, 0), (0, 0, 0.6), (0.15, 0, -0.4), (0, 0, 0)]
)
SECONDS, SETTLING_S = 10, 1
PUSH_M_S, PUSH_EVERY_S = 0.3, 3
EPISODES = 15
COST = 4.0
VALIDATION_SEED, TEST_SEED = 1000, 2000
RIG = Rig()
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
LIMITS: tuple[Limit, ...] = (
    Limit("upright", "Upright", "{:.1%}", True, 0.95, 0.99),
    Limit("speed_error_m_s", "Speed error", "{:.3f} m/s", False, 0.05, 0.025, SPEED),
    Limit("turn_error_rad_s", "Turn error", "{:.3f} rad/s", False, 0.15, 0.06, RATE),
    Limit("followed", "Followed", "{:.2f}", True, 0.5, 0.75),
    Limit("foot_lift_mm", "Foot lift", "{:.1f} mm", True, 12, 15, LENGTH),
    Limit("upright_pushed", "Upright, pushed", "{:.1%}", True, None, 0.9),
)


class Trial(NamedTuple):
    frames: Frame  # from the end of the settling time
    commands: np.ndarray  # (robots, 3)
    pushed: np.ndarray  # (robots,)

    @property
    def upright(self) -> np.ndarray:
        return ~self.frames.fallen[-1]

    def of(self, robots: np.ndarray) -> "Trial":
        frames = Frame(*(x[:, robots] for x in self.frames))
        return Trial(frames, self.commands[robots], self.pushed[robots])


def run(
    policy: Policy,
    episodes: int = EPISODES,
    pushed_episodes: int = EPISODES,
    seed: int = TEST_SEED,
    ranges: Randomization = RANGES,
    controller: Controller | None = None,
    rig: Rig = RIG,
    asked: np.ndarray | None = None,
) -> Trial:
    """Simulates every command, `episodes` times as it is and `pushed_episodes` times pushed.

    A `controller` drives the robots in the policy's place, and `asked` replaces the commands.
    On uneven ground, each round of the commands is on the next plot.
    """
    size, land = robot_of(policy).size, rig.contacts.land
    asked = COMMANDS * command_units(size) if asked is None else asked
    commands = np.tile(asked, (episodes + pushed_episodes, 1))
    rounds = np.arange(len(commands)) // len(asked)
    pushed = rounds >= episodes
    simulator = simulator_for(policy, len(commands), rig)
    ranges = ranges.model_copy(update={"com_shift_m": ranges.com_shift_m * size})
    simulator.reset(ranges, seed, rounds % len(land.plots) if land else 0)

    hz, rng = round(policy.control_hz * size**TIME), np.random.default_rng([seed, 1])
    pushes = np.zeros((SECONDS * hz, len(commands), 2))
    for robot in np.flatnonzero(pushed):
        first = rng.integers(SETTLING_S * hz, PUSH_EVERY_S * hz)  # at any point of the gait
        when = np.arange(first, len(pushes), PUSH_EVERY_S * hz)
        angle = rng.uniform(0, 2 * np.pi, len(when))
        pushes[when, robot] = (
            PUSH_M_S * size**SPEED * np.column_stack([np.cos(angle), np.sin(angle)])
        )
    frames = simulator.record(controller or policy, commands, pushes)
    return Trial(Frame(*(x[SETTLING_S * hz :] for x in frames)), commands, pushed)


def measure(trial: Trial) -> Measures:
    upright, calm = trial.upright, ~trial.pushed
    measures: Measures = {limit.measure: None for limit in LIMITS}
    measures["upright"] = float(upright[calm].mean())
    if trial.pushed.any():
        measures["upright_pushed"] = float(upright[trial.pushed].mean())
    counted = upright & calm
    moving = counted & trial.commands.any(axis=1)
    if not moving.any():
        return measures

    error = np.abs(trial.frames.velocity.mean(0) - trial.commands)
    followed = []
    for command in np.unique(trial.commands, axis=0):
        errors = error[counted & (trial.commands == command).all(axis=1)]
        for i in np.flatnonzero(command):
            followed.append(1 - errors[:, i].mean() / abs(command[i]) if len(errors) else 0)
    lifts = np.percentile(trial.frames.clearance[:, moving], 95, axis=0)
    return measures | {
        "speed_error_m_s": float(np.linalg.norm(error[counted, :2], axis=1).mean()),
        "turn_error_rad_s": float(error[counted, 2].mean()),
        "followed": float(min(followed)),
        "foot_lift_mm": float(1000 * lifts.min(axis=1).mean()),
    }


def validate(policy: Policy) -> tuple[float, Measures]:
    """A short form on other seeds, and one number by which to choose among policies."""
    measures = measure(run(policy, 5, 3, VALIDATION_SEED))
    return merit(measures, robot_of(policy).size), measures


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


def judge(
    policy: Policy, episodes: int = EPISODES, seed: int = TEST_SEED, asked: np.ndarray | None = None
) -> dict[str, Any]:
    """The gait figures are of the first command."""
    trial = run(policy, episodes, episodes, seed, asked=asked)
    simulator = simulator_for(policy, len(trial.commands))
    forward = trial.upright & ~trial.pushed & (trial.commands == trial.commands[0]).all(axis=1)
    calm = trial.upright & ~trial.pushed
    return verdict(NAME, LIMITS, measure(trial), robot_of(policy).size) | {
        "episodes": episodes,
        "seed": seed,
        **gait_figures.describe(simulator, trial.frames, forward, calm),
    }
