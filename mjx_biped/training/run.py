"""One seed's folder: its logs, its best policy, its checkpoints and its verdict.

That work is done in order on a thread of the run's own, so the device never waits for it.
"""

import collections
import math
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from biped_runtime import Policy
from mjx_biped import machine, run_folder
from mjx_biped.agents.replay import Replay
from mjx_biped.evaluation.judges import judge_for
from mjx_biped.evaluation.limits import Measures
from mjx_biped.settings.config import Config
from mjx_biped.training import checkpoints, summary
from mjx_biped.training.logs import Logs, Row
from mjx_biped.training.summary import Summary

Notes = dict[str, Any]  # what a checkpoint holds beside its arrays


class Run:
    """`began` is when the command started, and `notes` are those of the checkpoint to resume."""

    def __init__(
        self, config: Config, folder: Path, device: str, began: float, notes: Notes
    ) -> None:
        self.config, self.folder, self.judge = config, folder, judge_for(config.task)
        self.policy_path, self._device = folder / run_folder.POLICY, device
        self.began = began - notes.get("seconds", 0)
        self.nan_resets: int = notes.get("nan_resets", 0)
        self.timings_s = collections.defaultdict(float, notes.get("timings_s", {}))
        self.progress = 0.0
        self.validations: list[Measures] = []
        self.on_validation: Callable[[int, Measures], None] = lambda steps, measures: None
        self.ending: Future[Summary] | None = None  # once training has stopped

        self._id = notes.get("id") or uuid.uuid4().hex
        if not (folder / run_folder.CONFIG).exists():
            run_folder.write_whole(folder / run_folder.CONFIG, config.toml())
        steps = notes.get("iteration", 0) * (config.loop.num_envs or 0)
        self._logs = Logs(folder, config, steps, self._id)
        self._thread = ThreadPoolExecutor(1)
        self._queued: collections.deque[Future[Any]] = collections.deque()
        self._saving, self._saved_iteration = threading.Lock(), -1

    @property
    def busy(self) -> bool:
        """Whether its thread has work left. Raises what that work has raised."""
        while self._queued and self._queued[0].done():
            self._queued.popleft().result()
        return bool(self._queued)

    def log(self, row: Row, policy: Policy | None = None) -> None:
        """With a `policy`, validates it first, and keeps it if it is the best."""
        self.progress = row["progress"]
        self._later(lambda: self._logs.write(row | (self._validate(policy) if policy else {})))

    def checkpoint(self, state: Any, notes: Notes) -> None:
        self._later(self._save, jax.tree.map(lambda x: jax.device_get(x).copy(), state), notes)

    def save_now(self, state: Any, notes: Notes, replay: Replay) -> None:
        """Ahead of whatever the thread has still to do."""
        self._save(state, notes, replay)

    def end(self, status: str, steps: int, policy: Policy | None = None) -> None:
        """A finished run takes its test. `policy` is kept if no other has been."""
        self.ending = self._later(self._end, status, steps, policy)

    def result(self) -> Summary:
        """Waits for the thread's work, the `ending` last."""
        assert self.ending
        while self._queued:
            self._queued.popleft().result()
        return self.ending.result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._logs.close()

    def _later(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        def on_the_cpu() -> Any:
            with jax.default_device(jax.devices("cpu")[0]):
                return work(*arguments)

        self._queued.append(self._thread.submit(on_the_cpu))
        return self._queued[-1]

    def _validate(self, policy: Policy) -> Row:
        start = time.time()
        merit, measures = self.judge.validate(policy)
        policy.about["training"]["merit"] = merit
        # The file is the record of the best, for it may be newer than the last checkpoint.
        if not self.policy_path.exists() or _rank(policy) >= _rank(Policy.load(self.policy_path)):
            policy.save(self.policy_path)
        machine.release_memory()
        self.timings_s["validation"] += time.time() - start
        found = {"merit": merit} | {name: x for name, x in measures.items() if x is not None}
        self.validations.append(found)
        self.on_validation(policy.about["training"]["steps"], found)
        return {f"validation/{name}": x for name, x in found.items()}

    def _save(self, state: Any, notes: Notes, replay: Replay | None = None) -> None:
        with self._saving:
            if notes["iteration"] <= self._saved_iteration and not replay:
                return
            start, self._saved_iteration = time.time(), notes["iteration"]
            own = {"id": self._id, "nan_resets": self.nan_resets, "seconds": start - self.began}
            notes = notes | own | {"timings_s": dict(self.timings_s)}
            checkpoints.save(self.folder, state, notes, self.config.loop.keep_checkpoints, replay)
            self.timings_s["checkpoints"] += time.time() - start

    def _end(self, status: str, steps: int, policy: Policy | None) -> Summary:
        if policy and not self.policy_path.exists():
            policy.save(self.policy_path)
        policy_steps = verdict = None
        if status == "finished":
            start, best = time.time(), Policy.load(self.policy_path)
            best.about["verdict"] = verdict = self.judge.test(best)
            best.save(self.policy_path)
            policy_steps = best.about["training"].get("steps")
            self.timings_s["test"] += time.time() - start
        facts: Summary = {
            "status": status,
            "device": self._device,
            "steps": steps,
            "nan_resets": self.nan_resets,
            "policy_steps": policy_steps,
            "timings_s": {**self.timings_s, "total": time.time() - self.began},
            "verdict": verdict,
        }
        return summary.write(self.folder, self.config, facts)


def _rank(policy: Policy) -> tuple[int, float]:
    """A policy that has narrowly failed its test gives way to those that train on from it."""
    training = policy.about["training"]
    return training.get("extension", 0), training.get("merit", -math.inf)
