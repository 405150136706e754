"""The parts that time the trainer's insides: what each runs, and the targets that it is held to."""

import itertools
from collections.abc import Iterator
from typing import Any

from experiments.bench.figures import Figure, Target
from experiments.bench.jobs import Jobs, Outcome

Survey = dict[str, Any]  # from `probes.survey`
GROWTH = 10
TASKS_AND_NETWORKS = [
    *itertools.product(("walk", "randomized"), ("mlp", "lstm", "cnn")),
    *itertools.product(("rough", "flat", "commands"), ("mlp",)),
]
ENGINES = {"cpu": "mujoco.batch", "mjx": "mjx.step", "warp": "mjx.step on Warp"}


def _figure(
    name: str, outcome: Outcome, key: str, unit: str, index: int = 0, target: Target | None = None
) -> Figure:
    if index >= len(outcome.results):
        return Figure(name, None, note=outcome.problem, target=target)
    result = outcome.results[index]
    note = f"{result['device_mb']:,.0f} MB on the device" if result["device_mb"] else ""
    value = result[key] * (1000 if unit == "ms" else 1)
    return Figure(name, value, unit, note, result["memory_mb"], target)


def simulation(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    robots, usual = survey["num_envs"], survey["backend"]
    others = [name for name in ("mjx", "warp") if name != usual and survey.get(name, True)]
    cases = [(usual, robots), *((name, robots) for name in others), (usual, GROWTH * robots)]
    for backend, count in cases:
        outcome = jobs.call("simulation.compare", backend, count)
        name = f"{backend}, {count:,} robots"
        ours = _figure(f"{name}: our step", outcome, "ours", "steps/s")
        yield ours
        if ours.value:
            bare = outcome.results[0]["bare"]
            yield Figure(f"{name}: {ENGINES[backend]}", bare, "steps/s")
            extra = 100 * (bare / ours.value - 1)
            yield Figure(f"{name}: our extra time", extra, "%", target=Target(20))


def updates(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    sizes = [survey["batch_size"], GROWTH * survey["batch_size"]]
    for algo in survey["algos"]:
        outcome = jobs.call("probes.update", {"algo": algo}, sizes)
        for i, size in enumerate(sizes):
            yield _figure(f"{algo}, batch of {size:,}", outcome, "seconds", "ms", i)


def loop(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    robots, size = survey["num_envs"], survey["replay_size"]

    def measure(robots: int, size: int, target: Target | None = None) -> Figure:
        outcome = jobs.call("probes.loop", {"loop": {"num_envs": robots, "replay_size": size}})
        name = f"{robots:,} robots, replay of {size:,}"
        return _figure(name, outcome, "steps_per_s", "steps/s", target=target)

    usual = measure(robots, size, Target(500_000 if survey["accelerated"] else 10_000, True))
    yield usual
    yield (many := measure(GROWTH * robots, size))
    yield _growth("Ten times the robots", usual, many, GROWTH)
    # An accelerator's default replay is already too large to grow tenfold.
    other = measure(robots, size // GROWTH if survey["accelerated"] else GROWTH * size)
    yield other
    small, large = (other, usual) if survey["accelerated"] else (usual, other)
    yield _growth("Ten times the replay", small, large, 1)


def tasks(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    for task, network in TASKS_AND_NETWORKS:
        outcome = jobs.call("probes.loop", {"task": task, "network": network})
        yield _figure(f"{task}, {network}: the whole loop", outcome, "steps_per_s", "steps/s")
    for backend in dict.fromkeys((survey["backend"], "mjx")):
        rates = {}
        for task in ("walk", "rough"):
            outcome = jobs.call("simulation.compare", backend, survey["num_envs"], task)
            yield (figure := _figure(f"{task}, {backend}: our step", outcome, "ours", "steps/s"))
            rates[task] = figure.value
        cost = rates["walk"] and rates["rough"] and rates["walk"] / rates["rough"]
        yield Figure(f"{backend}: a rough step ÷ a level one", cost, "×", target=Target(2))


def _growth(name: str, small: Figure, large: Figure, robots_factor: int) -> Figure:
    name += ": time a step of all"
    if not (small.value and large.value and small.memory_mb and large.memory_mb):
        return Figure(name, None)
    memory = f"{large.memory_mb / small.memory_mb:.2f} × the process's memory"
    return Figure(name, robots_factor * small.value / large.value, "×", memory)


def checkpoint(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    size = min(survey["replay_size"], 1_000_000)
    outcome = jobs.call("probes.checkpoint", {"loop": {"replay_size": size}}, str(jobs.folder()))
    cases = itertools.product(("without replay", f"with replay of {size:,}"), ("Save", "Restore"))
    for i, (what, verb) in enumerate(cases):
        yield _figure(f"{verb}, {what}", outcome, "seconds", "s", i)
