"""Our contestant: the run that `mjx_biped.train` makes, with its default settings."""

import contextlib
import math
from pathlib import Path

from biped_runtime import Policy
from experiments.bench import worker
from experiments.bench.referee import RaceOver, Referee
from mjx_biped import run_folder
from mjx_biped.settings.base import Table
from mjx_biped.settings.config import resolve
from mjx_biped.training.run import Run


def race(settings: Table, folder: str) -> None:
    run = Run(resolve(settings), worker.began())
    referee = Referee(run.judge, worker.began(), math.inf, worker.report)

    def judging_s() -> float:
        return run.timings_s["validation"] + run.timings_s["test"]

    def look() -> bool:
        referee.look(lambda: run.loop.policy(run.config, run.carry), run.steps, judging_s())
        return False

    run.prepare()
    with contextlib.suppress(RaceOver):
        run.train(Path(folder), stop=look)
        kept = Policy.load(Path(folder, run_folder.POLICY))
        referee.look(lambda: kept, run.steps, judging_s(), last=True)
