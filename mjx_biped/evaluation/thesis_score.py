"""The thesis score: an episode's undiscounted published reward, on task `flat`."""

from typing import Any

import numpy as np

from biped_runtime import Policy
from mjx_biped.evaluation import gait_figures
from mjx_biped.evaluation.simulator import Frame, Rig, Simulator, simulator_for
from mjx_biped.evaluation.verdict import Limit, Measures, verdict
from mjx_biped.settings.task import Randomization
from mjx_biped.sim.contacts import Contacts

NAME = "thesis score"
COMMAND = np.array([0.5, 0, 0])
SECONDS = 10
EPISODES = 16
COST = 6.0
VALIDATION_SEED, TEST_SEED = 1000, 2000
RANGES = Randomization.none()
RIG = Rig(0.01, Contacts("inset_spheres"))
# The score is easy to game, so a policy is also tried on feet that it did not train on.
OTHER_RIGS = {
    "boxes": Rig(0.01, Contacts("boxes")),
    "hard": Rig(0.002, Contacts("inset_spheres", time_constant_s=0.005)),
}
LIMITS: tuple[Limit, ...] = (
    Limit("score", "Thesis score", "{:.0f}", True, 500, 567),
    Limit("upright", "Upright", "{:.0%}", True, 0.9, 1),
    Limit("speed_m_s", "Speed", "{:.3f} m/s", True, None, 0.31),
    Limit("touchdowns_hz", "Touchdowns", "{:.1f} a second"),
    Limit("upright_boxes", "Upright, box soles", "{:.0%}", True, None, 1),
    Limit("score_boxes", "Score, box soles", "{:.0f}"),
    Limit("upright_hard", "Upright, hard contacts", "{:.0%}", True, None, 1),
    Limit("score_hard", "Score, hard contacts", "{:.0f}"),
)


def run(policy: Policy, episodes: int, seed: int, rig: Rig = RIG) -> tuple[Simulator, Frame]:
    simulator = simulator_for(policy, episodes, rig)
    simulator.reset(RANGES, seed)
    steps = round(SECONDS * policy.control_hz)
    return simulator, simulator.record(policy, COMMAND, np.zeros(steps))


def measure(frames: Frame, dt_s: float) -> Measures:
    alive = ~frames.fallen
    alive_steps = max(alive.sum(), 1)
    return {
        "score": float(frames.points.sum(0).mean()),
        "length": float(alive.sum(0).mean()),
        "upright": float(alive[-1].mean()),
        "speed_m_s": float((frames.qvel[..., 0] * alive).sum() / alive_steps),
        "touchdowns_hz": float((frames.landed.sum(-1) * alive).sum() / alive_steps / dt_s),
    }


def validate(policy: Policy) -> tuple[float, Measures]:
    """A short form on other seeds, and one number by which to choose among policies."""
    simulator, frames = run(policy, 8, VALIDATION_SEED)
    measures = measure(frames, simulator.dt_s)
    return merit(measures), measures


def merit(measures: Measures) -> float:
    return measures["score"]


def judge(
    policy: Policy, episodes: int = EPISODES, seed: int = TEST_SEED, backend: str = "cpu"
) -> dict[str, Any]:
    """`backend` is for the score itself; the other feet are always tried in C MuJoCo."""
    simulator, frames = run(policy, episodes, seed, RIG._replace(backend=backend))
    measures, upright = measure(frames, simulator.dt_s), ~frames.fallen[-1]
    figures = gait_figures.describe(simulator, frames, upright, upright)
    for name, rig in OTHER_RIGS.items():
        other = measure(run(policy, episodes, seed, rig)[1], simulator.dt_s)
        measures |= {f"{key}_{name}": other[key] for key in ("upright", "score")}
    return verdict(NAME, LIMITS, measures) | {"episodes": episodes, "seed": seed, **figures}
