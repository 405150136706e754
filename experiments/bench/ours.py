"""Our contestant: the run that `mjx_biped.train` makes, with its default settings."""

import contextlib
import math
from pathlib import Path

from biped_runtime import Policy
from experiments.bench import worker
from experiments.bench.referee import RaceOver, Referee
from mjx_biped import machine
from mjx_biped.settings.base import Table
from mjx_biped.settings.config import resolve
from mjx_biped.training.driver import Driver


def race(settings: Table, folder: str) -> None:
    """Its own validations run beside it, and so are on its clock."""
    driver = Driver(resolve(settings), machine.physics_threads())
    driver.prepare()
    driver.open([Path(folder)], worker.began())
    (run,) = driver.runs
    referee = Referee(run.judge, worker.began(), math.inf, worker.report)

    def look() -> str:
        referee.look(driver.policy, driver.steps, run.timings_s["test"])
        return ""

    with contextlib.suppress(RaceOver), contextlib.closing(driver):
        driver.train(look)
        while (verdict := run.result()["verdict"]) and driver.extend(verdict):
            driver.train(look)
        kept = Policy.load(run.policy_path)
        referee.look(lambda: kept, driver.steps, run.timings_s["test"], last=True)
