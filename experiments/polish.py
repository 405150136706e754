"""Polishes a `flat` policy by random search, on soft and on hard contacts at once.

    python -m experiments.polish RUN_OR_POLICY OUT.npz

The thesis's feet term is so sharp that a critic, which learns from noisy actions, cannot resolve
its last degree. This climbs the score itself, and changes only the actor's last layer. The method
is that of Mania et al., "Simple random search provides a competitive approach to reinforcement
learning", 2018, with ranks and Adam as in Salimans et al., 2017.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from biped_runtime import Policy
from mjx_biped import cli, machine
from mjx_biped.errors import UserError

PAIRS, STEPS = 32, 300  # of candidates in a round, and of each one's episode
FEATURES = 32  # the search moves along this many principal axes of the last hidden layer
SPREAD, RATE = 0.006, 0.002
HARD_SHARE, PUSH_M_S, PUSH_STEPS = 0.4, 0.05, 70  # pushes on hard contacts keep a margin
GOAL_M_S, SPEED_WORTH = 0.34, 1.2  # up to the goal, each m/s adds this to a step's reward


class Candidates:
    """Stands in for a layer's weights: each robot's row meets a matrix of its own."""

    __array_ufunc__ = None  # so that NumPy hands `x @ self` over

    def __init__(self, weights: np.ndarray) -> None:
        self.weights, self.seen = np.float32(weights), list[np.ndarray]()

    def __rmatmul__(self, x: np.ndarray) -> np.ndarray:
        self.seen.append(x)
        return (x[:, None] @ self.weights)[:, 0]


def with_last(policy: Policy, weights: Any, biases: np.ndarray) -> Policy:
    network = policy.network._replace(layers=(*policy.network.layers[:-1], (weights, biases)))
    return Policy(dict(policy.about), policy.interface, network)


def episodes(policy: Policy, layers: np.ndarray, seed: int) -> tuple[list[Any], np.ndarray]:
    """For layers whose last row is the biases: the frames on each rig, and the layers' inputs."""
    from mjx_biped.evaluation import thesis_score as judge
    from mjx_biped.evaluation.simulator import simulator_for

    weights, frames = Candidates(layers[:, :-1]), []
    pushes = np.random.default_rng(seed).normal(0, PUSH_M_S, (STEPS, 2))
    pushes[np.arange(1, STEPS + 1) % PUSH_STEPS > 0] = 0
    for rig, pushed in ((judge.RIG, 0 * pushes), (judge.OTHER_RIGS["hard"], pushes)):
        simulator = simulator_for(policy, len(layers), rig)
        simulator.reset(judge.RANGES, seed)
        driver = with_last(policy, weights, layers[:, -1])
        frames.append(simulator.record(driver, judge.COMMAND, pushed))
    return frames, np.concatenate(weights.seen[:STEPS])


def fitness(soft: Any, hard: Any) -> np.ndarray:
    """The start from rest counts as little as it does in an episode of full length."""
    weights = np.where(np.arange(STEPS) < 50, 0.27, 1)
    speed = np.average(soft.qvel[..., 0] * ~soft.fallen, 0, weights)
    points = [np.average(x.points, 0, weights) for x in (soft, hard)]
    return points[0] + HARD_SHARE * points[1] + SPEED_WORTH * np.minimum(speed, GOAL_M_S)


def search(policy: Policy, rounds: int, seed: int) -> Iterator[Policy]:
    import optax
    from scipy.stats import rankdata

    layer, rng = np.vstack(policy.network.layers[-1]), np.random.default_rng(seed)
    seen = episodes(policy, np.stack([layer] * 2 * PAIRS), seed)[1]
    seen = np.column_stack([seen, np.ones(len(seen))])
    power, axes = np.linalg.eigh(seen.T @ seen / len(seen))
    whitening = axes[:, -FEATURES:] / np.sqrt(power[-FEATURES:])

    adam = optax.adam(optax.cosine_decay_schedule(RATE, rounds, 0.15), b1=0.7)
    state = adam.init(np.zeros((FEATURES, layer.shape[1])))
    for i in range(rounds):
        noise = rng.normal(size=(PAIRS, FEATURES, layer.shape[1]))
        moves = SPREAD * whitening @ np.concatenate([noise, -noise])
        ranks = rankdata(fitness(*episodes(policy, layer + moves, seed + i)[0]))
        step, state = adam.update(np.tensordot(ranks[PAIRS:] - ranks[:PAIRS], noise, 1), state)
        layer = np.float32(layer + whitening @ np.asarray(step))
        yield with_last(policy, layer[:-1], layer[-1])


def main() -> int:
    parser = cli.Parser("", __doc__.partition("\n")[0])
    parser.prog = "python -m experiments.polish"
    parser.add_argument("policy", type=Path, metavar="RUN_OR_POLICY")
    parser.add_argument("out", type=Path, metavar="OUT.npz")
    parser.add_argument("--rounds", type=cli.whole(1, 10_000), default=400, help="default: 400")
    parser.add_argument("--seed", type=cli.whole(0, 2**30), default=0)
    options = parser.parse_args()
    if options.out.exists() or not options.out.parent.is_dir():
        raise UserError(f"{options.out} should be a new file, in a folder that exists")
    machine.prepare(cpu_only=True)
    from mjx_biped.evaluation import tables, thesis_score
    from mjx_biped.evaluation.policies import open_policy

    start = open_policy(options.policy)
    if start.about["task"] != "flat":
        raise UserError(f"{options.policy} is not a policy for the task flat")
    for i, policy in enumerate(search(start, options.rounds, options.seed), 1):
        policy.about["verdict"] = None
        policy.save(options.out)
        if i % 50 == 0:
            found = thesis_score.judge(policy, 8, thesis_score.VALIDATION_SEED)["measures"]
            print(f"Round {i}:", *(f"{name} {x:.3g}" for name, x in found.items()), flush=True)
    policy.about["training"] = start.about.get("training", {}) | {"polish_rounds": options.rounds}
    policy.about["verdict"] = thesis_score.judge(policy)
    policy.save(options.out)
    tables.print_limits(cli.console(), thesis_score.LIMITS, policy.about["verdict"])
    return 0


if __name__ == "__main__":
    cli.run(main)
