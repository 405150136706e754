"""The test of the thesis's environments 2 and 3: does a robot last its 1000 steps, and follow?"""

from functools import partial
from typing import Any

import jax
import numpy as np

from biped_runtime import Policy
from mjx_biped.evaluation import gait_figures, thesis_score
from mjx_biped.evaluation.simulator import Frame, Simulator, simulator_for
from mjx_biped.evaluation.verdict import Limit, Measures, verdict
from mjx_biped.settings.presets import THESIS_COMMANDS, THESIS_PUSHES, THESIS_RANGES
from mjx_biped.settings.task import Pushes, Randomization
from mjx_biped.tasks import pushes

SETTLING_S = 1
UPRIGHT = Limit("upright", "Upright", "{:.0%}", True, 0.9, 0.99)
SCORE = Limit("score", "Thesis score", "{:.0f}")


class Survival:
    """On the physics of the thesis score, with a fresh draw and fresh forces for each episode."""

    RANGES = Randomization(**THESIS_RANGES)
    RIG, TEST_SEED = thesis_score.RIG, thesis_score.TEST_SEED
    EPISODES, COST = 200, 2.5

    def __init__(self, speeds_m_s: list[float], heading_deg: float, error_m_s: float) -> None:
        self._speeds_m_s, self._heading_rad = speeds_m_s, np.radians(heading_deg)
        error = Limit("speed_error_m_s", "Speed error", "{:.3f} m/s", False, error_m_s, 0.05)
        self.LIMITS: tuple[Limit, ...] = UPRIGHT, error, SCORE

    def validate(self, policy: Policy) -> tuple[float, Measures]:
        measures = self._run(policy, 64, thesis_score.VALIDATION_SEED)[0]
        return measures["upright"] - (measures["speed_error_m_s"] or 1), measures

    def judge(
        self, policy: Policy, episodes: int = EPISODES, seed: int = TEST_SEED
    ) -> dict[str, Any]:
        measures, simulator, frames = self._run(policy, episodes, seed)
        upright = ~frames.fallen[-1]
        figures = gait_figures.describe(simulator, frames, upright, upright)
        result = verdict("survival test", self.LIMITS, measures)
        return result | {"episodes": episodes, "seed": seed, **figures}

    def _run(self, policy: Policy, episodes: int, seed: int) -> tuple[Measures, Simulator, Frame]:
        simulator, rng = simulator_for(policy, episodes, self.RIG), np.random.default_rng([seed, 1])
        simulator.reset(self.RANGES, seed)
        heading = self._heading_rad * rng.uniform(-1, 1, episodes)
        ways = np.column_stack([np.cos(heading), np.sin(heading), 0 * heading])
        commands = rng.uniform(min(self._speeds_m_s), max(self._speeds_m_s), (episodes, 1)) * ways
        steps = round(thesis_score.SECONDS * policy.control_hz)
        dice = rng.random((episodes, steps, 4), np.float32)
        forces = np.swapaxes(_forces(dice, simulator.dt_s), 0, 1)
        frames = simulator.record(policy, commands, np.zeros(steps), forces)

        measures, upright = thesis_score.measure(frames, simulator.dt_s), ~frames.fallen[-1]
        velocity = frames.qvel[round(SETTLING_S * policy.control_hz) :, :, :2].mean(0)
        errors = np.linalg.norm(velocity - commands[:, :2], axis=1)[upright]
        measures["speed_error_m_s"] = float(errors.mean()) if upright.any() else None
        return {x.measure: measures[x.measure] for x in self.LIMITS}, simulator, frames


@jax.jit
@partial(jax.vmap, in_axes=(0, None))
def _forces(dice: jax.Array, dt_s: float) -> jax.Array:
    settings = Pushes(**THESIS_PUSHES)

    def step(last: pushes.Shove, dice: jax.Array) -> tuple[pushes.Shove, jax.Array]:
        return pushes.shove(settings, dt_s, last, dice), last.force_n

    return jax.lax.scan(step, pushes.calm(settings, dice[-1]), dice)[1]


# At 0.5 m/s the thesis's own best policy is 0.19 m/s too slow.
RANDOMIZED = Survival([0.5, 0.5], 0, 0.2)
COMMANDS = Survival(THESIS_COMMANDS["forward_m_s"], THESIS_COMMANDS["heading_deg"], 0.1)
