"""Drives the compiled loop through a budget. `train` and a sweep's workers both use this."""

import collections
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

from biped_runtime import Policy
from biped_runtime.header import Verdict
from mjx_biped import machine
from mjx_biped.agents.replay import empty
from mjx_biped.errors import TooLargeError
from mjx_biped.settings.config import Config
from mjx_biped.training import checkpoints, hardware
from mjx_biped.training.logs import Row, summarize
from mjx_biped.training.loop import TrainingState, loop_for
from mjx_biped.training.program import Program
from mjx_biped.training.run import Notes, Run
from mjx_biped.training.schedule import Schedule

LOG_EVERY_S = 1.0
POSITION = "iteration", "progress", "extension"  # what a checkpoint keeps of the schedule
REFILL_SHARE = 0.25  # of replay, gathered before learning goes on without the old replay


class Driver:
    """Call `prepare`, `open` and `train`. Building one only checks that the settings fit.

    Several `seeds` train as one program. `threads` are for the CPU's physics.
    """

    program: Program

    def __init__(self, config: Config, threads: int = 1, seeds: Sequence[int] = ()) -> None:
        self.device, self.seeds = hardware.find_device(), seeds or [config.seed]
        loop = loop_for(hardware.fit(config, self.device), threads)
        self.hyper = loop.hyperparameters(config)
        row = loop.init.eval_shape(self.hyper, 0).row
        each_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(row)) // loop.robots
        self.config = hardware.fit(config, self.device, each_bytes)
        self.loop = loop_for(self.config, threads)
        if len(self.seeds) > 1:
            if self.config.backend != "mjx":  # the others are not plain JAX
                raise TooLargeError("only MJX trains seeds together")
            hardware.fit(self.config, self.device, len(self.seeds) * each_bytes)
        self.schedule = Schedule(self.config, self.loop.robots)
        self.runs: list[Run] = []
        self._notes: Notes = {}

    @property
    def steps(self) -> int:
        return self.schedule.iteration * self.loop.robots

    def prepare(self, resume: Path | None = None) -> None:
        """Makes the first states or reads them from a checkpoint, and compiles the loop."""
        hyper, replay = self.hyper, None
        states = [self.loop.init(hyper, seed) for seed in self.seeds]
        if found := resume and checkpoints.whole(resume):
            self._notes = checkpoints.read_notes(last := found[-1])
            for name in POSITION:
                setattr(self.schedule, name, self._notes[name])
            states = [checkpoints.restore(last, checkpoints.STATE, states[0])]
            if (last / checkpoints.REPLAY).exists():
                like = jax.eval_shape(lambda: empty(states[0].row, self.loop.slots))
                replay = checkpoints.restore(last, checkpoints.REPLAY, like)
            else:
                states = [self._refilling(states[0], self.schedule.iteration)]
        elif self.config.init_from:
            source = checkpoints.newest(Path(self.config.init_from))
            like = {"learner": states[0].learner, "statistics": states[0].statistics}
            for i, state in enumerate(states):
                learned = checkpoints.restore(source, checkpoints.STATE, like)
                states[i] = self._refilling(state._replace(**learned))
        self.program = Program(self.loop, hyper, states, replay)
        self.program.advance(np.int32([0, 0]), np.float32([0, 0]))
        machine.release_memory()

    def open(self, folders: Sequence[Path], began: float) -> None:
        for seed, folder in zip(self.seeds, folders, strict=True):
            config = self.config.model_copy(update={"seed": seed})
            self.runs.append(Run(config, folder, str(self.device), began, self._notes))
            self.runs[-1].timings_s["first_step"] = time.time() - began

    def train(
        self, stop: Callable[[], str] = lambda: "", show: Callable[[Row], None] = lambda row: None
    ) -> None:
        """Until the budget is spent or `stop` names a status. Every run then has an `ending`.

        A run that is "interrupted" is saved whole, to be resumed.
        """
        for run in self.runs:
            run.ending = None
        totals: list[Row] = [collections.defaultdict(float) for _ in self.runs]
        clock = saved_at = time.time()
        logged_at, status = -math.inf, ""
        while self.schedule.progress < 1 and self._going() and not (status := stop()):
            span, pace = self.schedule.plan()
            each = self.program.advance(span, pace)
            seconds, clock = time.time() - clock, time.time()
            validating = self.schedule.done(seconds)
            logging = validating or clock - logged_at >= LOG_EVERY_S
            due = clock - saved_at >= self.config.loop.checkpoint_s
            call = {"seconds": seconds, "iterations": span[1] - span[0]}
            for i, run in self._going():
                busy = run.busy
                run.timings_s["training"] += seconds
                for name, x in (each[i] | call).items():
                    totals[i][name] += float(x)
                policy = self.policy(i) if validating else None
                if not _finite(each[i], policy and policy.network.layers):
                    run.end("diverged", self.steps)
                    continue
                run.nan_resets += int(each[i]["broken"])
                if logging:
                    run.log(row := self._row(run, totals[i]), policy)
                    show(row | {"seconds_left": self.schedule.seconds_left()})
                    logged_at = clock
                if self.schedule.progress >= 1 or (due and not busy):
                    run.checkpoint(self.program.states[i], self._position())
                    saved_at = clock
        for i, run in self._going():
            if status == "interrupted":
                run.save_now(self.program.states[i], self._position(), self.program.replay)
            if totals[i]:
                run.log(self._row(run, totals[i]))
            run.end(status or "finished", self.steps, self.policy(i))

    def extend(self, verdict: Verdict) -> bool:
        """After a near miss, adds half the budget for `train` to spend, if the settings allow."""
        most = self.config.loop.extensions or 0
        if allowed := verdict["near_miss"] and self.schedule.extension < most:
            self.schedule.extend()
        return allowed

    def policy(self, index: int = 0) -> Policy:
        """As it is now."""
        policy = self.loop.policy(self.config, self.program.states[index])
        policy.about["training"].update(
            {"seed": self.seeds[index], "steps": self.steps, "extension": self.schedule.extension}
        )
        return policy

    def close(self) -> None:
        for run in self.runs:
            run.close()

    def _going(self) -> list[tuple[int, Run]]:
        return [(i, run) for i, run in enumerate(self.runs) if not run.ending]

    def _position(self) -> Notes:
        return {name: getattr(self.schedule, name) for name in POSITION}

    def _row(self, run: Run, totals: Row) -> Row:
        """Of the `totals` since the last row, which it clears."""
        now = time.time()
        row = {"steps": self.steps, "seconds": now - run.began, "time": now}
        row["progress"] = self.schedule.progress
        row["steps_per_s"] = totals["iterations"] * self.loop.robots / totals["seconds"]
        row |= summarize(totals)
        totals.clear()
        return row

    def _refilling(self, state: TrainingState, most_rows: float = math.inf) -> TrainingState:
        """A trained learner overfits a nearly empty replay, so it waits for some first."""
        rows = min(REFILL_SHARE * self.loop.slots, most_rows, self.schedule.iterations_left() / 10)
        rows = max(int(rows), self.config.loop.warmup_steps)
        return state._replace(learn_from=jax.device_put(np.int32(rows)))


def _finite(*trees: object) -> bool:
    return all(np.isfinite(x).all() for x in jax.tree.leaves(trees))
