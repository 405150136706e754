"""The thesis score: an episode's undiscounted published reward, on task `flat`."""

import numpy as np

from biped_runtime import Policy
from biped_runtime.header import Verdict
from mjx_biped.evaluation import gait_figures
from mjx_biped.evaluation.judges import VALIDATION_SEED, Episodes, Judge, joined, mean, rows
from mjx_biped.evaluation.limits import Limit, Measures
from mjx_biped.evaluation.simulator import Frame, PhysicsSetup, Simulator, simulator_for
from mjx_biped.settings.task import Randomization
from mjx_biped.sim.contacts import Contacts

COMMAND = np.array([0.5, 0, 0])
SECONDS = 10
# The score is easy to game, so a policy is also tried on feet that it did not train on.
PHYSICS = {
    "own": PhysicsSetup(0.01, Contacts("inset_spheres")),
    "boxes": PhysicsSetup(0.01, Contacts("boxes")),
    "hard": PhysicsSetup(0.002, Contacts("inset_spheres", time_constant_s=0.005)),
}
SCORE = Limit("score", "Thesis score", "{:.0f}", "an episode's sum of the thesis's reward")
UPRIGHT = Limit(
    "upright", "Upright", "{:.0%}", "episodes without a fall", to_pass=0.9, paid_by="alive"
)
OTHER_FEET = (
    Limit("upright_boxes", "Upright, box soles", "{:.0%}", excellent=1),
    Limit("score_boxes", "Score, box soles", "{:.0f}"),
    Limit("upright_hard", "Upright, hard contacts", "{:.0%}", excellent=1),
    Limit("score_hard", "Score, hard contacts", "{:.0f}"),
)


class ThesisScore(Judge):
    name, ranges, physics, episodes = "thesis score", Randomization.none(), PHYSICS["own"], 16
    limits = (
        SCORE._replace(to_pass=500, excellent=567),
        UPRIGHT._replace(excellent=1),
        Limit("speed_m_s", "Speed", "{:.3f} m/s", excellent=0.31),
        Limit("touchdowns_hz", "Touchdowns", "{:.1f} a second"),
        *OTHER_FEET,
    )
    only_in_the_test = tuple(limit.measure for limit in OTHER_FEET)

    def __init__(self, backend: str = "cpu") -> None:
        """`backend` is for the score itself; the other feet are always tried in C MuJoCo."""
        self._physics = PHYSICS | {"own": self.physics._replace(backend=backend)}

    def validate(self, policy: Policy) -> tuple[float, Measures]:
        measures = _measure(self._run(policy, 8, VALIDATION_SEED)[0])
        return measures["score"], measures

    def first_round(self, policy: Policy, episodes: int, seed: int) -> tuple[Episodes, Verdict]:
        own, simulator, frames = self._run(policy, episodes, seed)
        others = (self._run(policy, episodes, seed, feet)[0] for feet in ("boxes", "hard"))
        return joined(own, *others), gait_figures.describe(
            simulator, frames, own["upright"], own["upright"]
        )

    def another_round(self, policy: Policy, seed: int, unclear: list[str]) -> Episodes:
        return self._run(policy, self.episodes, seed)[0]

    def measure(self, episodes: Episodes) -> Measures:
        found = {feet: _measure(rows(episodes, episodes["feet"] == feet)) for feet in PHYSICS}
        others = {
            f"{x}_{feet}": found[feet][x]
            for feet in ("boxes", "hard")
            for x in ("upright", "score")
        }
        return found["own"] | others

    def _run(
        self, policy: Policy, episodes: int, seed: int, feet: str = "own"
    ) -> tuple[Episodes, Simulator, Frame]:
        simulator = simulator_for(policy, episodes, self._physics[feet])
        simulator.reset(self.conditions(policy)[0], seed)
        frames = simulator.record(policy, COMMAND, np.zeros(round(SECONDS * policy.control_hz)))
        alive = ~frames.fallen
        found = {
            "feet": np.full(episodes, feet),
            "upright": alive[-1],
            "score": frames.points.sum(0),
            "length": alive.sum(0),
            "speed_m_s": (frames.qvel[..., 0] * alive).sum(0),  # these two are sums over its steps
            "touchdowns_hz": (frames.landed.sum(-1) * alive).sum(0) / simulator.dt_s,
        }
        return found, simulator, frames


def _measure(episodes: Episodes) -> Measures:
    steps = max(episodes["length"].sum(), 1)
    means = {name: mean(episodes[name]) for name in ("score", "length", "upright")}
    return means | {x: float(episodes[x].sum() / steps) for x in ("speed_m_s", "touchdowns_hz")}


JUDGE = ThesisScore()
