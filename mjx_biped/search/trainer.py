"""Trains a job's trials inside a worker, pausing after each call to give news of them."""

import contextlib
import copy
import shutil
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mjx_biped import run_folder
from mjx_biped.errors import UserError
from mjx_biped.search import parcels
from mjx_biped.search.parcels import Job, News
from mjx_biped.search.programs import Loops, Program
from mjx_biped.training import hardware
from mjx_biped.training.logs import Row
from mjx_biped.training.run import DivergedError, Run

VALIDATION = "validation/"
LONGEST_CAUSE = 300  # characters


class HaltError(UserError):
    """Not the trial's fault, so the sweep stops and the trial runs again later."""


class Trial:
    def __init__(self, seed: int, folder: Path) -> None:
        self.seed, self.folder = seed, folder
        self.run: Run | None = None
        self.validations: list[dict[str, float]] = []
        self.ended = False

    def open(self, run: Run, job: Job) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        # With the user's paths, rather than those of this worker's copies.
        paths = {"reward": job.config.reward, "init_from": job.config.init_from}
        config = run.config.model_copy(update=paths)
        run_folder.write_whole(self.folder / run_folder.CONFIG, config.toml())
        try:
            run.open(self.folder, self._note)
        except UserError as error:
            raise HaltError(error) from error
        self.run, self.validations = run, []

    def news(self) -> News:
        return News(self.seed, self.run.schedule.progress if self.run else 0, self.validations[:])

    def close(self) -> None:
        if self.run:
            self.run.logs.close()
        self.run = None

    def _note(self, row: Row) -> None:
        found = {k.removeprefix(VALIDATION): x for k, x in row.items() if k.startswith(VALIDATION)}
        self.validations += [found] if found else []


class Trainer:
    def __init__(self, scratch: Path, threads: int) -> None:
        self.pruned = False  # set between two pieces of news
        self._scratch, self.loops, self._compilations = scratch, Loops(threads), 0
        jax.monitoring.register_event_duration_secs_listener(self._count)

    def train(self, job: Job) -> Iterator[list[News]]:
        self._job, self.pruned = job, False
        trials = [Trial(seed, self._scratch / name) for seed, name in job.names.items()]
        groups = [trials]
        while groups:
            group = groups.pop(0)
            self._width, self._compilations = len(group), 0
            try:
                if (yield from self._train_together(group)):
                    continue
            except (HaltError, OSError):
                raise
            except Exception as error:
                status, cause = _explain(error)
                group = [trial for trial in group if not trial.ended]
                if status != "out of memory" or len(group) <= 1:
                    yield [self._end(trial, status, cause) for trial in group]
                    continue
            for trial in group:
                trial.close()
            groups[:0] = group[: len(group) // 2], group[len(group) // 2 :]

    def _train_together(self, trials: list[Trial]) -> Generator[list[News], None, bool]:
        """Returns False if these are too many to train together."""
        if self.pruned:
            yield [self._end(trial, "pruned") for trial in trials]
            return True
        began, device = time.time(), hardware.find_device()
        config = hardware.fit(parcels.delivered(self._job, self._scratch / "inputs"), device)
        if len(trials) > 1 and config.backend != "mjx":  # the others are not plain JAX
            return False
        loop = self.loops.get(config)
        runs = [Run(config.model_copy(update={"seed": x.seed}), began, loop) for x in trials]
        if len(runs) > 1 and not _replays_fit(runs):
            return False
        program = Program(runs)
        # Compiled off the clock, or a worker's first trial would get fewer of its minutes.
        program.advance(np.int32([0, 0]), np.float32([0, 0]))
        for trial, run in zip(trials, runs, strict=True):
            run.schedule.deadline += time.time() - began
            trial.open(run, self._job)

        while going := [trial for trial in trials if not trial.ended]:
            yield self._stop(going) if self.pruned else self._advance(program, trials)
        return True

    def _advance(self, program: Program, trials: list[Trial]) -> list[News]:
        lead = next(trial.run for trial in trials if trial.run)
        span, pace = lead.plan()
        planned, start = copy.copy(lead.schedule), time.time()
        each_totals = program.advance(span, pace)
        seconds, news = time.time() - start, []
        for trial, totals in zip(trials, each_totals, strict=True):
            if run := trial.run:
                run.schedule = copy.copy(planned)
                try:
                    run.record(totals, seconds)
                except DivergedError:
                    cause = f"the learner's numbers were no longer finite at {run.steps:,} steps"
                    news.append(self._end(trial, "diverged", cause))
                    continue
                if run.schedule.progress < 1:
                    news.append(trial.news())
                else:
                    news.append(self._end(trial, "finished", verdict=run.conclude()["verdict"]))
        return news

    def _stop(self, trials: list[Trial]) -> list[News]:
        for trial in trials:
            assert trial.run
            trial.run.abandon("pruned")
        return [self._end(trial, "pruned") for trial in trials]

    def _end(self, trial: Trial, status: str, cause: str = "", verdict: Any = None) -> News:
        run, news = trial.run, trial.news()
        facts = {"cause": cause, "together": self._width, "compilations": self._compilations}
        if run:
            facts |= {"steps": run.steps, "seconds": round(time.time() - run.began, 1)}
        if verdict:
            facts |= {"passed": verdict["passed"], "test": verdict["measures"]}
        trial.close()
        trial.ended, files = True, parcels.pack(trial.folder)
        shutil.rmtree(trial.folder, ignore_errors=True)
        return news._replace(status=status, facts=facts, files=files)

    def _count(self, event: str, duration_secs: float, **_: Any) -> None:
        self._compilations += event.endswith("/backend_compile_duration")


def _replays_fit(runs: list[Run]) -> bool:
    with contextlib.suppress(UserError):
        runs[0].check_memory(copies=len(runs))
        return True
    return False


def _explain(error: Exception) -> tuple[str, str]:
    text = " ".join(str(error).split())
    cause = text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"
    signs = ("resource_exhausted", "out of memory", "too much for this device")
    full = isinstance(error, MemoryError) or any(sign in text.lower() for sign in signs)
    return "out of memory" if full else "failed", cause[:LONGEST_CAUSE]
