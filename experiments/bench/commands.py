"""The parts that time whole commands, as a user's shell would."""

import json
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.bench.figures import Figure, Target
from experiments.bench.jobs import ROOT, Jobs, Outcome
from experiments.bench.timings import GROWTH, Survey
from mjx_biped import run_folder

SHIPPED = ROOT / "deploy/policies/walk.npz"
SEEDS = (0, 1, 2, 3, 4)
REPORT_ROWS = 5  # of metrics in each run that the report draws


def _command(jobs: Jobs, name: str, *words: object, **options: Any) -> Outcome:
    return jobs.run(["-m", f"mjx_biped.{name}", *words], **options)


def _start_training(jobs: Jobs, folder: Path, rows: int = 1, cache: Path | None = None) -> Outcome:
    """The default command, until it has logged `rows`. The first follows the first step."""

    def logged() -> bool:
        return len(run_folder.read_metrics(folder)) >= rows

    return _command(jobs, "train", "--out", folder, until=logged, cache=cache)


def startup(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    cache, warm = jobs.folder(), Target(15 if survey["accelerated"] else 10)
    for name, target in (("cold", None), ("warm", warm)):
        outcome = _start_training(jobs, jobs.folder(), cache=cache)
        yield outcome.figure(f"First training step, {name} cache", target)
    shutil.copytree(cache, jobs.cache, dirs_exist_ok=True)


def helps(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    for path in [*sorted(ROOT.glob("mjx_biped/*.py")), *sorted(ROOT.glob("deploy/*.py"))]:
        if 'if __name__ == "__main__"' in path.read_text(encoding="utf-8"):
            in_package = path.parent.name == "mjx_biped"
            words = ["-m", f"mjx_biped.{path.stem}"] if in_package else [path.relative_to(ROOT)]
            yield jobs.run([*words, "--help"]).figure(f"{words[-1]} --help", Target(1))


def commands(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    """On the shipped policy, each with whatever the earlier ones left in the cache."""
    for name, words in (
        ("1 episode a command", ["--episodes", 1]),
        ("the whole test", []),
        ("--rough, the whole test", ["--rough"]),
    ):
        outcome = _command(jobs, "evaluate", SHIPPED, *words, fine=(0, 1))
        yield outcome.figure(f"evaluate, {name}")
    yield _command(jobs, "export", SHIPPED, "--out", jobs.folder()).figure("export")
    stock, folder = ROOT / "robot_model/biped.xml", jobs.folder() / "robot"
    yield _command(jobs, "add_robot", stock, "--out", folder).figure("add_robot, the stock MJCF")
    for seconds in (1, GROWTH):
        words = ["--video", jobs.folder() / "walk.mp4", "--seconds", seconds]
        yield _command(jobs, "play", SHIPPED, *words).figure(f"play --video, {seconds} s")

    runs = jobs.folder()
    first = runs / "0"
    _start_training(jobs, first, REPORT_ROWS)
    if first.exists():
        shutil.copy(SHIPPED, first / run_folder.POLICY)
        for i in range(1, GROWTH):
            shutil.copytree(first, runs / str(i))
    for name, folder in (("1 short run", first), (f"{GROWTH} short runs", runs)):
        yield _command(jobs, "report", folder, "--out", jobs.folder()).figure(f"report, {name}")


def seeds(jobs: Jobs, survey: Survey) -> Iterator[Figure]:
    """The default command from start to verdict. Only the first run's cache is cold."""
    cache, times = jobs.folder(), []
    cold, warm = map(Target, (180, 60) if survey["accelerated"] else (300, 300))
    for seed in SEEDS:
        folder, first = jobs.folder(), seed == SEEDS[0]
        outcome = _command(jobs, "train", "--out", folder, "--seed", seed, cache=cache, fine=(0, 1))
        figure = outcome.figure(f"Seed {seed}, {'cold' if first else 'warm'} cache")
        if not outcome.problem:
            verdict = json.loads((folder / run_folder.SUMMARY).read_text())["verdict"]
            note = "passed" if verdict["passed"] else f"failed: {', '.join(verdict['failed'])}"
            figure = figure._replace(
                note=note, target=cold if first and verdict["passed"] else None
            )
            times.append(outcome.seconds if verdict["passed"] else float("inf"))
        yield figure
    median = statistics.median(times) if len(times) == len(SEEDS) else None
    yield Figure("Median time to a pass", median, "s", target=warm)
