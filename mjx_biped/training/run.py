"""One training run: drives the loop, keeps the best policy, and can stop and resume."""

import collections
import math
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from biped_runtime import Policy
from mjx_biped import machine, run_folder
from mjx_biped.agents.replay import Replay
from mjx_biped.errors import UserError
from mjx_biped.evaluation.judges import judge_for
from mjx_biped.settings.config import Config
from mjx_biped.training import checkpoints, hardware, summary
from mjx_biped.training.logs import Logs, Row, summarize
from mjx_biped.training.loop import Carry, Loop
from mjx_biped.training.schedule import Schedule

LOG_EVERY_S = 1.0
FIRST_VALIDATION_GUESS_S = 2.5
REFILL_SHARE = 0.25  # of replay, gathered before learning goes on without the old replay


class DivergedError(UserError):
    pass


class Run:
    """Building one checks the settings against the hardware, and writes nothing.

    `began` is when the command started, which a budget in minutes counts from.
    """

    carry: Carry
    replay: Replay

    def __init__(self, config: Config, began: float, loop: Loop | None = None) -> None:
        self.device = hardware.find_device()
        self.config = config = hardware.fit(config, self.device)
        self.loop = loop = loop or Loop(config, machine.physics_threads())
        self.judge = judge_for(config.task)
        self.knobs = loop.knobs(config)
        self._shapes = loop.init.eval_shape(self.knobs, config.seed)
        self.check_memory()
        self.schedule = Schedule(config, loop.robots, began)
        self.began = self._command_began = began
        self.notes: dict[str, Any] = {"id": uuid.uuid4().hex, "validations": 0, "nan_resets": 0}
        self.timings_s: dict[str, float] = collections.defaultdict(float)
        self._totals: dict[str, float] = collections.defaultdict(float)
        self._validation_s = FIRST_VALIDATION_GUESS_S

    @property
    def steps(self) -> int:
        return self.schedule.iteration * self.loop.robots

    def check_memory(self, copies: int = 1) -> None:
        row_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(self._shapes[0].row))
        transitions = copies * self.loop.slots * self.loop.robots
        hardware.check_replay_fits(transitions, row_bytes // self.loop.robots, self.device)

    def prepare(self, resume: Path | None = None) -> None:
        """Makes the first state, or reads it from a checkpoint."""
        found = checkpoints.whole(resume) if resume else []
        if found:
            self._restore(found[-1])
            return
        self.carry, self.replay = self.loop.init(self.knobs, self.config.seed)
        if self.config.init_from:
            self._inherit(Path(self.config.init_from))

    def train(
        self,
        folder: Path,
        stop: Callable[[], bool] = lambda: False,
        show: Callable[[Row], None] = lambda row: None,
    ) -> dict[str, Any]:
        """Trains until the budget is spent or `stop()` is true, and returns the summary."""
        self.open(folder, show)
        try:
            while self.schedule.progress < 1 and not stop():
                span, pace = self.plan()
                start = time.time()
                self.carry, self.replay, totals = self.loop.advance(
                    self.knobs, self.carry, self.replay, span, pace
                )
                self.record(jax.device_get(totals), time.time() - start)
            return self.conclude()
        finally:
            self.logs.close()

    def open(self, folder: Path, show: Callable[[Row], None]) -> None:
        self.folder, self._show = folder, show
        self._policy_path = folder / run_folder.POLICY
        if not (folder / run_folder.CONFIG).exists():
            run_folder.write_whole(folder / run_folder.CONFIG, self.config.toml())
        self.logs = Logs(folder, self.config, self.steps, self.notes["id"])
        self._logged = self._checkpointed_at = time.time()
        self._first_iteration = self._logged_iteration = self.schedule.iteration

    def plan(self) -> tuple[np.ndarray, np.ndarray]:
        left = self.config.loop.validations - self.notes["validations"]
        self.schedule.reserve_s = (left + self.judge.COST + 1) * self._validation_s
        return self.schedule.plan(self._next_validation())

    def record(self, totals: dict[str, Any], seconds: float) -> None:
        """Takes in the planned call's metrics, then logs, validates and checkpoints if due."""
        compiling = self.schedule.iteration == self._first_iteration
        self.schedule.done(seconds)
        if compiling:
            self.timings_s["first_step"] = time.time() - self._command_began
        else:
            self.timings_s["training"] += seconds
        if not all(math.isfinite(x) for x in totals.values()):
            self._diverge()
        for name, x in totals.items():
            self._totals[name] += float(x)
        self._totals["seconds"] += seconds
        self.notes["nan_resets"] += int(totals["broken"])

        if self.schedule.progress >= self._next_validation():
            self._log(self._validate())
        elif compiling or time.time() - self._logged >= LOG_EVERY_S:
            self._log()
        due = time.time() - self._checkpointed_at >= self.config.loop.checkpoint_s
        if due and self.schedule.progress < 1:
            self._checkpoint()

    def conclude(self) -> dict[str, Any]:
        if self.schedule.progress < 1:
            self._log()
            self._checkpoint(replay=self.replay)
            if not self._policy_path.exists():
                self.loop.policy(self.config, self.carry).save(self._policy_path)
            return self._summarize("interrupted")
        self._checkpoint()
        start = time.time()
        policy = Policy.load(self._policy_path)
        policy.about["verdict"] = self.judge.judge(policy)
        policy.save(self._policy_path)
        self.timings_s["test"] = time.time() - start
        return self._summarize("finished", policy.about)

    def abandon(self, status: str) -> None:
        """Ends a run that will never be resumed."""
        self._log()
        self._summarize(status)

    def _next_validation(self) -> float:
        return (self.notes["validations"] + 1) / self.config.loop.validations

    def _validate(self) -> Row:
        start = time.time()
        policy = self.loop.policy(self.config, self.carry)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(self.carry.learner.actor.params)):
            self._diverge()
        merit, measures = self.judge.validate(policy)
        # The file is the record of the best, for it may be newer than the last checkpoint.
        best = (
            Policy.load(self._policy_path).about["training"] if self._policy_path.exists() else {}
        )
        if merit >= best.get("merit", -math.inf):
            policy.about["training"] |= {"steps": self.steps, "merit": merit}
            policy.save(self._policy_path)
        while self._next_validation() <= self.schedule.progress:
            self.notes["validations"] += 1
        self._validation_s = time.time() - start
        self.timings_s["validation"] += self._validation_s
        found = {"merit": merit} | {name: x for name, x in measures.items() if x is not None}
        return {f"validation/{name}": x for name, x in found.items()}

    def _log(self, more: Row | None = None) -> None:
        iterations = self.schedule.iteration - self._logged_iteration
        if not iterations:
            return
        self._logged, self._logged_iteration = time.time(), self.schedule.iteration
        row = {
            "steps": self.steps,
            "seconds": self._logged - self.began,
            "time": self._logged,
            "progress": self.schedule.progress,
            "steps_per_s": iterations * self.loop.robots / self._totals["seconds"],
            **summarize(self._totals, iterations),
            **(more or {}),
        }
        self._totals.clear()
        self.logs.write(row)
        self._show(row | {"seconds_left": self.schedule.seconds_left() + self.schedule.reserve_s})

    def _checkpoint(self, **more: Any) -> None:
        start = time.time()
        notes = self.notes | {
            "iteration": self.schedule.iteration,
            "progress": self.schedule.progress,
            "seconds": start - self.began,
            "timings_s": self.timings_s,
        }
        keep = self.config.loop.keep_checkpoints
        checkpoints.save(self.folder, {"state": self.carry, **more}, notes, keep)
        self._checkpointed_at = time.time()
        self.timings_s["checkpoints"] += self._checkpointed_at - start

    def _restore(self, checkpoint: Path) -> None:
        notes = checkpoints.read_notes(checkpoint)
        self.notes = {name: notes[name] for name in self.notes}
        self.timings_s.update(notes["timings_s"])
        self.schedule.iteration, self.schedule.progress = notes["iteration"], notes["progress"]
        self.began -= notes["seconds"]
        self.schedule.deadline -= notes["seconds"]
        self.carry = checkpoints.restore(checkpoint, "state", self._shapes[0])
        if (checkpoint / "replay").exists():
            self.replay = checkpoints.restore(checkpoint, "replay", self._shapes[1])
        else:
            self.replay = self.loop.init(self.knobs, self.config.seed)[1]
            self._refill(min(REFILL_SHARE * self.loop.slots, self.schedule.iteration))

    def _inherit(self, source: Path) -> None:
        run_folder.require_run(source)
        found = checkpoints.whole(source)
        if not found:
            raise UserError(f"{source} has no checkpoint to start from")
        checkpoints.read_notes(found[-1])
        like = {"learner": self.carry.learner, "moments": self.carry.moments}
        self.carry = self.carry._replace(**checkpoints.restore(found[-1], "state", like))
        self._refill(REFILL_SHARE * self.loop.slots)

    def _refill(self, rows: float) -> None:
        """A trained learner overfits a nearly empty replay, so it waits for some first."""
        if self.schedule.total:
            rows = min(rows, (self.schedule.total - self.schedule.iteration) / 10)
        rows = max(int(rows), self.config.loop.warmup_steps)
        self.carry = self.carry._replace(learn_from=jax.device_put(np.int32(rows)))

    def _diverge(self) -> None:
        self._summarize("diverged")
        kept = self._policy_path.exists()
        best = f"the best policy so far is {self._policy_path}" if kept else "no policy was kept"
        raise DivergedError(
            f"the learner diverged (its numbers are no longer finite) at {self.steps:,} steps; "
            f"{best}; try a lower --learning-rate"
        )

    def _summarize(self, status: str, about: dict[str, Any] | None = None) -> dict[str, Any]:
        facts = {
            "status": status,
            "device": str(self.device),
            "steps": self.steps,
            "nan_resets": self.notes["nan_resets"],
            "policy_steps": about and about["training"]["steps"],
            "timings_s": {**self.timings_s, "total": time.time() - self.began},
            "verdict": about and about["verdict"],
        }
        return summary.write(self.folder, self.config, facts)
