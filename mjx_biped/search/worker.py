"""A worker, the same in a local process and in a Ray actor. Imports JAX only once it is set up.

It writes only to a folder of its own, so one whose sweep was killed cannot disturb the next.
"""

import os
import re
import shutil
import socket
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mjx_biped import machine, run_folder
from mjx_biped.errors import HaltError, TooLargeError, UserError
from mjx_biped.search import messages
from mjx_biped.search.messages import Job, Reply, Slot, Status

if TYPE_CHECKING:
    from mjx_biped.training.run import Run
    from mjx_biped.training.summary import Summary

LONGEST_CAUSE = 300  # characters
OUT_OF_MEMORY = "(?i)resource_exhausted|out of memory"


@dataclass
class Attempt:
    """One try at a trial."""

    together: int = 1
    compiled_before: int = 0
    run: "Run | None" = None
    failure: dict[str, Any] | None = None


class Worker:
    def set_up(
        self, slot: Slot, variables: dict[str, str], scratch: Path | None, group: str | None
    ) -> Reply:
        """`scratch` is None on a cluster, and `group` is None without W&B."""
        os.environ.update(variables)
        machine.prepare(cpu_only=not slot.gpu)
        import jax

        self._slot = slot
        self._name = slot.name if scratch else f"{socket.gethostname()} {slot.name}"
        self._folder = Path(tempfile.mkdtemp(prefix=f"worker-{os.getpid()}-", dir=scratch))
        if slot.gpu and jax.default_backend() == "cpu":
            return Reply({}, problem=f"JAX finds no GPU on {self._name}; run `make install` there")
        if group:
            import wandb

            wandb.setup(wandb.Settings(run_group=group, reinit="create_new", silent=True))
        jax.monitoring.register_event_duration_secs_listener(self._count)
        self._thread, self._compilations, self._pruned = ThreadPoolExecutor(1), 0, set[str]()
        self._training: Future[None] = self._thread.submit(lambda: None)
        self._trials: dict[str, Attempt] = {}
        return Reply({})

    def exchange(self, job: Job | None, pruned: set[str]) -> Reply:
        """Starts the job, if any, and says how the trials stand. A GPU never waits for a test."""
        self._pruned = pruned
        if job:
            self._trials |= {name: Attempt() for name in job.names.values()}
            self._training = self._thread.submit(self._train, job, list(job.names))
        try:
            trained = self._training.done() and not self._training.result()
            trials = {name: self._status(name) for name in list(self._trials)}
        except (HaltError, OSError) as error:
            return Reply({}, problem=str(error))
        return Reply(trials, trained and (self._slot.gpu or not self._trials))

    def clean_up(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _train(self, job: Job, seeds: list[int]) -> None:
        """Seeds that do not fit in memory together are split in halves."""
        trials = {job.names[seed]: Attempt(len(seeds), self._compilations) for seed in seeds}
        self._trials |= trials
        try:
            self._train_together(job, seeds)
            return
        except Exception as error:
            failure = _failure(error)
        if failure["status"] == "out of memory" and len(seeds) > 1:
            for half in (seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]):
                self._train(job, half)
        else:
            for trial in trials.values():
                trial.failure = failure

    def _train_together(self, job: Job, seeds: list[int]) -> None:
        from mjx_biped.training.driver import Driver

        began, names = time.time(), [job.names[seed] for seed in seeds]
        copies = {}
        for path, files in job.inputs.items():
            messages.unpack(files, folder := self._folder / messages.digest(files))
            copies[path] = str(folder / Path(path).name)
        driver = Driver(job.config.with_paths(copies), self._slot.threads, seeds)
        driver.prepare()
        own = driver.config.with_paths({copy: path for path, copy in copies.items()})
        for seed, name in zip(seeds, names, strict=True):
            shutil.rmtree(self._folder / name, ignore_errors=True)
            (self._folder / name).mkdir()
            text = own.model_copy(update={"seed": seed}).toml()
            run_folder.write_whole(self._folder / name / run_folder.CONFIG, text)
        driver.open([self._folder / name for name in names], began)
        for name, run in zip(names, driver.runs, strict=True):
            self._trials[name].run = run
        driver.train(lambda: "pruned" * (names[0] in self._pruned))

    def _status(self, name: str) -> Status:
        trial = self._trials[name]
        run, result = trial.run, trial.failure
        if run and run.ending and run.ending.done():
            try:
                result = _result(run.result())
            except Exception as error:
                result = _failure(error)
        status = Status(run.progress, tuple(run.validations)) if run else Status()
        if not result:
            return status
        if run:
            run.close()
        del self._trials[name]
        compilations = self._compilations - trial.compiled_before
        facts = {"worker": self._name, "together": trial.together, "compilations": compilations}
        files = messages.pack(self._folder / name)
        shutil.rmtree(self._folder / name, ignore_errors=True)
        return status._replace(result=result | facts, files=files)

    def _count(self, event: str, duration_secs: float, **_: Any) -> None:
        self._compilations += event.endswith("/backend_compile_duration")


def _result(summary: "Summary") -> dict[str, Any]:
    status, steps, verdict = summary["status"], summary["steps"], summary["verdict"]
    diverged = f"the learner's numbers were no longer finite at {steps:,} steps"
    result = {"status": status, "cause": diverged if status == "diverged" else "", "steps": steps}
    result["seconds"] = round(summary["timings_s"]["total"], 1)
    return result | ({"passed": verdict["passed"], "test": verdict["measures"]} if verdict else {})


def _failure(error: Exception) -> dict[str, Any]:
    """Raises again what is not the trial's fault, such as a full disk."""
    if isinstance(error, HaltError | OSError):
        raise error
    text = " ".join(str(error).split())
    cause = text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"
    full = isinstance(error, MemoryError | TooLargeError) or re.search(OUT_OF_MEMORY, text)
    return {"status": "out of memory" if full else "failed", "cause": cause[:LONGEST_CAUSE]}
