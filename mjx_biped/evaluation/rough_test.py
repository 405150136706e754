"""The walking test, then its commands again on each kind and level of uneven ground."""

from typing import Any

import numpy as np

from biped_runtime import Policy
from mjx_biped.evaluation import walking_test
from mjx_biped.evaluation.simulator import Rig, robot_of
from mjx_biped.evaluation.verdict import Limit, Measures, verdict
from mjx_biped.sim.land import Land, Plot

RANGES, RIG = walking_test.RANGES, walking_test.RIG
EPISODES, TEST_SEED = walking_test.EPISODES, walking_test.TEST_SEED
NAME = "rough-ground test"
COST = 12.0
# For the stock robot: mm, or degrees for slopes.
LEVELS = {"bumps": (4, 8, 12), "slopes": (2.5, 5, 7.5), "steps": (4, 8, 12)}
TO_PASS = {"bumps": 8, "slopes": 5}
LIMITS: tuple[Limit, ...] = (
    *walking_test.LIMITS,
    *(Limit(f"upright_{x}", f"Upright on {x}", "{:.1%}", True, 0.9, 0.95) for x in TO_PASS),
    *(Limit(f"followed_{x}", f"Followed on {x}", "{:.2f}", True, 0.5, 0.6) for x in TO_PASS),
)


def plot(kind: str, amount: float) -> Plot:
    return Plot(kind, amount if kind == "slopes" else amount / 1000)


def label(ground: Plot) -> str:
    slopes = ground.kind == "slopes"
    return (
        f"{ground.amount:g}° slopes" if slopes else f"{1000 * ground.amount:.3g} mm {ground.kind}"
    )


def scaled(kind: str, amount: float, size: float) -> Plot:
    return plot(kind, amount if kind == "slopes" else amount * size)


def rig(plots: tuple[Plot, ...], seed: int, size: float) -> Rig:
    """Training's ground has the seed 0, which this never does."""
    return RIG._replace(contacts=RIG.contacts._replace(land=Land(plots, seed + 1, size)))


def _grounds(
    policy: Policy, levels: list[tuple[str, float]], episodes: int, seed: int
) -> list[Measures]:
    size = robot_of(policy).size
    plots = tuple(scaled(kind, amount, size) for kind, amount in levels)
    trial = walking_test.run(policy, episodes * len(plots), 0, seed, rig=rig(plots, seed, size))
    on = np.arange(len(trial.commands)) // len(walking_test.COMMANDS) % len(plots)
    return [
        {"label": label(ground), **ground._asdict(), **walking_test.measure(trial.of(on == i))}
        for i, ground in enumerate(plots)
    ]


def _gated(rows: list[Measures]) -> Measures:
    return {f"{x}_{row['kind']}": row[x] for row in rows for x in ("upright", "followed")}


def validate(policy: Policy) -> tuple[float, Measures]:
    merit, measures = walking_test.validate(policy)
    rows = _grounds(policy, list(TO_PASS.items()), 3, walking_test.VALIDATION_SEED)
    merit += sum(5 * row["upright"] + (row["followed"] or 0) for row in rows)
    return merit, measures | _gated(rows)


def judge(policy: Policy, episodes: int = EPISODES, seed: int = TEST_SEED) -> dict[str, Any]:
    """The grounds that decide nothing get a third of the episodes."""
    level = walking_test.judge(policy, episodes, seed)
    gated = _grounds(policy, list(TO_PASS.items()), episodes, seed)
    others = [(x, y) for x, amounts in LEVELS.items() for y in amounts if TO_PASS.get(x) != y]
    rows = gated + _grounds(policy, others, max(episodes // 3, 1), seed)
    rows.sort(key=lambda row: (row["kind"], row["amount"]))
    measures = level["measures"] | _gated(gated)
    return level | verdict(NAME, LIMITS, measures, level["size"]) | {"grounds": rows}
