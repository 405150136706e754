"""The test of the thesis's environments 2 and 3: does a robot last its 1000 steps, and follow?"""

from functools import partial
from typing import ClassVar

import jax
import numpy as np

from biped_runtime import Policy
from biped_runtime.header import Verdict
from mjx_biped.evaluation import gait_figures, thesis_score
from mjx_biped.evaluation.judges import VALIDATION_SEED, Episodes, Judge, mean
from mjx_biped.evaluation.limits import Limit, Measures
from mjx_biped.evaluation.simulator import simulator_for
from mjx_biped.settings.base import Table, without
from mjx_biped.settings.presets import THESIS_COMMANDS, THESIS_PUSHES, THESIS_RANGES
from mjx_biped.settings.task import Pushes, Randomization
from mjx_biped.tasks import pushes

SETTLING_S = 1


class SurvivalTest(Judge):
    """On the physics of the thesis score, with a fresh robot and fresh forces for each episode."""

    name, ranges, episodes = "survival test", Randomization(**THESIS_RANGES), 200
    physics = thesis_score.PHYSICS["own"]
    pushes: ClassVar[Table] = without(THESIS_PUSHES, "push_m_s")

    def __init__(self, speeds_m_s: list[float], heading_deg: float, error_m_s: float) -> None:
        self._speeds_m_s, self._heading_rad = speeds_m_s, np.radians(heading_deg)
        meaning = "between the commanded and the mean velocity"
        error = Limit(
            "speed_error_m_s",
            "Speed error",
            "{:.3f} m/s",
            meaning,
            False,
            error_m_s,
            0.05,
            paid_by="speed",
        )
        self.limits = thesis_score.UPRIGHT._replace(excellent=0.99), error, thesis_score.SCORE

    def validate(self, policy: Policy) -> tuple[float, Measures]:
        measures = self.measure(self.first_round(policy, 64, VALIDATION_SEED)[0])
        return measures["upright"] - (measures["speed_error_m_s"] or 1), measures

    def measure(self, episodes: Episodes) -> Measures:
        upright = episodes["upright"]
        error_m_s = mean(episodes["error_m_s"][upright])
        return {
            "upright": mean(upright),
            "speed_error_m_s": error_m_s,
            "score": mean(episodes["score"]),
        }

    def first_round(self, policy: Policy, episodes: int, seed: int) -> tuple[Episodes, Verdict]:
        simulator = simulator_for(policy, episodes, self.physics)
        (ranges, forces), rng = self.conditions(policy), np.random.default_rng([seed, 1])
        simulator.reset(ranges, seed)
        heading = self._heading_rad * rng.uniform(-1, 1, episodes)
        ways = np.column_stack([np.cos(heading), np.sin(heading), 0 * heading])
        commands = rng.uniform(min(self._speeds_m_s), max(self._speeds_m_s), (episodes, 1)) * ways
        steps = round(thesis_score.SECONDS * policy.control_hz)
        uniform = rng.random((episodes, steps, 4), np.float32)
        newtons = _forces(jax.device_put(uniform, jax.devices("cpu")[0]), simulator.dt_s, forces)
        frames = simulator.record(policy, commands, np.zeros(steps), np.swapaxes(newtons, 0, 1))

        velocity = frames.qvel[round(SETTLING_S * policy.control_hz) :, :, :2].mean(0)
        error_m_s, upright = np.linalg.norm(velocity - commands[:, :2], axis=1), ~frames.fallen[-1]
        found = {"upright": upright, "error_m_s": error_m_s, "score": frames.points.sum(0)}
        return found, gait_figures.describe(simulator, frames, upright, upright)


@jax.jit
@partial(jax.vmap, in_axes=(0, None, None))
def _forces(uniform: jax.Array, dt_s: float, settings: Pushes) -> jax.Array:
    def step(
        last: pushes.ExternalForce, uniform: jax.Array
    ) -> tuple[pushes.ExternalForce, jax.Array]:
        return pushes.external_force(settings, dt_s, last, uniform), last.force_n

    return jax.lax.scan(step, pushes.calm(settings, uniform[-1]), uniform)[1]


# At 0.5 m/s the thesis's own best policy is 0.19 m/s too slow.
RANDOMIZED = SurvivalTest([0.5, 0.5], 0, 0.2)
COMMANDS = SurvivalTest(THESIS_COMMANDS["forward_m_s"], THESIS_COMMANDS["heading_deg"], 0.1)
