"""The races: who runs, for how long, and what ratio comes of it."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from experiments.bench.figures import Figure, Target
from experiments.bench.jobs import Jobs, Outcome
from experiments.bench.peer_settings import NAMES

GOALS = {"walk": "a pass of the walking test", "flat": "a thesis score of 500"}
RATIO = Target(2, at_least=True)


class Rules(NamedTuple):
    seed: int
    budget: float  # a peer's, in multiples of our time
    warm: bool  # every contestant compiles once before its race
    deadline: float = math.inf  # for the whole race, judging included


def race(jobs: Jobs, task: str, rules: Rules, say: Callable[[str], None]) -> Iterator[Figure]:
    """Each contestant's time, then the ratio."""
    settings = {"task": task, "seed": rules.seed}

    def contest(name: str, share: float, function: str, *arguments: Any) -> Figure:
        end = time.time() + share * (rules.deadline - time.time())
        cache, looks = jobs.folder(), list[Any]()

        def call(**options: Any) -> Outcome:
            own = arguments or [str(jobs.folder())]
            return jobs.call(
                function, settings, *own, cache=cache, allowed_s=end - time.time(), **options
            )

        if rules.warm:
            call(heard=looks.append, until=lambda: bool(looks))
        return finish(name, call(heard=lambda look: say(f"{name}, {_describe(look)}")))

    ours = contest("mjx-biped", 1 / 2, "ours.race")
    yield ours
    peers = []
    for i, (peer, name) in enumerate(NAMES.items()):
        if ours.value is None:
            peers.append(Figure(name, None, note="its budget follows from our time"))
        else:
            share = 1 / (len(NAMES) - i)
            peers.append(contest(name, share, "peers.race", peer, rules.budget * ours.value))
        yield peers[-1]
    yield ratio(ours, peers)


def finish(name: str, outcome: Outcome) -> Figure:
    """One who was stopped short of the goal needs longer than the time of its last look."""
    if not outcome.results or outcome.failed:
        return Figure(name, None, note=outcome.problem)
    last = outcome.results[-1]
    stop = "" if last["passed"] else f"did not arrive{outcome.problem and ' before --minutes'}; "
    note = f"{stop}{last['steps']:,} steps: {last['reached']}"
    late = not last["passed"]
    return Figure(name, last["seconds"], "s", note, outcome.memory_mb, lower_bound=late)


def ratio(ours: Figure, peers: list[Figure]) -> Figure:
    name = "Best peer ÷ ours"
    if ours.value is None or ours.lower_bound:
        return Figure(name, None, note="we did not arrive", target=RATIO)
    best = least(name, peers)
    return best._replace(value=best.value and best.value / ours.value, target=RATIO)


def least(name: str, figures: list[Figure]) -> Figure:
    """Unknown if any is unknown, and a lower bound if the least is one."""
    for figure in figures:
        if figure.value is None:
            return Figure(name, None, note=f"no figure for {figure.name}")
    best = min(figures, key=lambda figure: (figure.value, figure.lower_bound))
    return Figure(name, best.value, note=best.name, lower_bound=best.lower_bound)


def _describe(look: dict[str, Any]) -> str:
    return f"{look['seconds']:.0f} s, {look['steps']:,} steps: {look['reached']}"
