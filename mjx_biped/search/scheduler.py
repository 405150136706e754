"""Keeps every worker busy, and enters what they bring back. The only writer of a sweep's folder."""

import collections
import contextlib
import math
import shutil
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any, NamedTuple

from mjx_biped.errors import UserError
from mjx_biped.search import messages
from mjx_biped.search.messages import Job, Reply, Slot, Status
from mjx_biped.search.results import TRIALS, number
from mjx_biped.search.study import Candidate, Result, Study

ATTEMPTS = 3  # workers that a trial may lose before it is taken for the cause
GRACE = 1 / 3  # of a trial's budget, before which it is not pruned
TICK_S, RETRY_S = 0.1, 2


class Trial(NamedTuple):
    candidate: Candidate
    seed: int
    slot: Slot
    status: Status = Status()


class Scheduler:
    """`pool` is a `LocalPool` or a `RayPool`. `together` is the most seeds in one program."""

    def __init__(
        self, study: Study, pool: Any, together: int | None = None, wandb_group: str | None = None
    ) -> None:
        self.study, self._pool, self._together, self._group = study, pool, together, wandb_group
        self.running: dict[str, Trial] = {}
        self.notices: list[str] = []
        self.ready: set[Slot] = set()
        self._workers: dict[Slot, Any] = {}
        self._replies: dict[Slot, Future[Reply]] = {}  # a refused worker keeps its slot, with none
        self._losses: collections.Counter[str] = collections.Counter()
        self._failed_starts, self._retry_at = 0, 0.0

    def run(self, stop: Callable[[], bool], show: Callable[["Scheduler"], None]) -> None:
        """Until every trial has ended, or `stop()` is true."""
        try:
            while self.study.trials_left() and not stop():
                self._slots = self._pool.slots()
                self._start_workers()
                for slot in [slot for slot, reply in self._replies.items() if reply.done()]:
                    self._hear(slot, self._replies.pop(slot))
                show(self)
                time.sleep(TICK_S)
        finally:
            for slot in list(self._workers):
                self._release(slot)

    def _start_workers(self) -> None:
        starting = self._replies.keys() - self.ready
        wanted = self.study.trials_left() - len(self.running) - len(starting)
        free = [slot for slot in self._slots if slot not in self._workers]
        for slot in free[: max(wanted, 0)] if time.monotonic() >= self._retry_at else ():
            self._workers[slot], variables = self._pool.start(slot)
            self._call(slot, "set_up", slot, variables, self._pool.scratch, self._group)

    def _call(self, slot: Slot, *arguments: Any) -> None:
        try:
            self._replies[slot] = self._workers[slot].call(*arguments)
        except BrokenExecutor as error:
            self._lose(slot, _gist(error))

    def _hear(self, slot: Slot, answer: Future[Reply]) -> None:
        if error := answer.exception():
            return self._lose(slot, _gist(error))
        reply = answer.result()
        if reply.problem:
            if slot in self.ready or not self._replies:
                raise UserError(reply.problem)
            return self.notices.append(f"Refused a worker: {reply.problem}")
        self._failed_starts *= slot in self.ready
        self.ready.add(slot)
        for name, status in reply.trials.items():
            self._update(name, status)
        right_kind = any(x.gpu == slot.gpu for x in self._slots)
        job = self._next_job(slot) if reply.wants_job and right_kind else None
        own = {name: x.candidate.number for name, x in self.running.items() if x.slot == slot}
        if not own:
            return self._release(slot)
        return self._call(slot, "exchange", job, {x for x in own if own[x] in self.study.pruned})

    def _next_job(self, slot: Slot) -> Job | None:
        study, plan = self.study, self.study.plan
        while found := study.untaken(self.running):
            candidate, seeds = found
            result = {"status": "pruned", "cause": ""} if candidate.number in study.pruned else None
            try:
                config = plan.sweep.config(candidate.choice)
            except UserError as error:  # drawn values that are fine alone, but not together
                result = {"status": "failed", "cause": str(error)}
            if result:
                for seed in seeds:
                    self._enter(Trial(candidate, seed, slot), result)
                continue
            # Fewer than all, if otherwise a GPU would be left with nothing.
            share = math.ceil(plan.sweep.size * len(study.seeds) / len(self._slots))
            alone = self._losses[candidate.name(seeds[0])] > 1  # memory may be what killed them
            seeds = seeds[: 1 if alone else self._together or (share if slot.gpu else 1)]
            self.running |= {candidate.name(seed): Trial(candidate, seed, slot) for seed in seeds}
            inputs = {path: plan.inputs[path] for path in config.paths()}
            config = config.model_copy(update={"wandb": bool(self._group)})
            return Job(config, {seed: candidate.name(seed) for seed in seeds}, inputs)
        return None

    def _update(self, name: str, status: Status) -> None:
        if name not in self.running:  # it diverged, and its group then had to start again
            return
        trial, plan = self.running[name], self.study.plan
        self.running[name] = trial._replace(status=status)
        if plan.sweep.prunes and trial.seed == self.study.seeds[0]:
            for count in range(len(trial.status.validations) + 1, len(status.validations) + 1):
                value = plan.goal.of(status.validations[:count])
                self.study.report(trial.candidate, count, value, GRACE <= status.progress < 1)
        if status.result:
            self._enter(self.running.pop(name), status.result)

    def _lose(self, slot: Slot, cause: str) -> None:
        if slot not in self.ready:
            self._failed_starts += 1
            self._retry_at = time.monotonic() + RETRY_S * self._failed_starts**2
        self._release(slot)
        if self._failed_starts >= ATTEMPTS and not self.ready and self._slots:
            raise UserError(f"no worker can start: {cause}")
        self.notices.append(f"Lost the worker on {slot.name}: {cause}")
        for name in [name for name, trial in self.running.items() if trial.slot == slot]:
            trial = self.running.pop(name)
            self._losses[name] += 1
            if self._losses[name] >= ATTEMPTS:
                why = f"its worker was lost {ATTEMPTS} times; the last time, {cause}"
                self._enter(trial, {"status": "failed", "cause": why})

    def _release(self, slot: Slot) -> None:
        self.ready.discard(slot)
        with contextlib.suppress(BrokenExecutor):
            self._workers.pop(slot).close()

    def _enter(self, trial: Trial, result: Result) -> None:
        folder = self.study.folder / TRIALS / trial.candidate.name(trial.seed)
        goal = self.study.plan.goal
        shutil.rmtree(folder, ignore_errors=True)  # from a sweep killed before its next step
        messages.unpack(trial.status.files or {}, folder)
        result = {"value": goal.of(trial.status.validations), **result}
        self.study.record(trial.candidate, trial.seed, result)
        outcome = result["cause"] or f"{goal.measure} {number(result['value'])}"
        self.notices.append(f"{folder.name} {result['status']}: {outcome}")


def _gist(error: BaseException) -> str:
    """Ray's messages run to a page."""
    if isinstance(error, BrokenExecutor):
        return "its process ended, as happens when memory runs out"
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [repr(error)]
    missing = [line for line in lines if line.startswith(("ModuleNotFoundError", "ImportError"))]
    return f"{missing[-1]}; install mjx-biped on every node" if missing else lines[0][:200]
