"""A worker, the same in a local process and in a Ray actor. Imports JAX only once it is set up.

It works only when asked, and writes only to a folder of its own: so one whose sweep was killed
can never disturb the sweep that resumes.
"""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from mjx_biped import machine
from mjx_biped.search.parcels import Job, News

WORKER_BYTES = 2.5 * 2**30  # on a CPU, with the default replay


class Place(NamedTuple):
    """Where a worker runs."""

    name: str
    accelerated: bool
    threads: int = 1
    node: str = ""  # Ray's id for it
    gpu: str = ""  # as CUDA knows it


class Link(Protocol):
    """The sweep's end of a worker."""

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Of `Worker`. The result is a `WorkerLostError` if it has died."""

    def close(self) -> None: ...


class Pool(Protocol):
    def places(self) -> list[Place]:
        """Those that exist now."""

    def start(self, place: Place) -> Link: ...


def room_for(memory_bytes: float) -> int:
    """How many workers without an accelerator this much memory holds."""
    return max(1, int(memory_bytes / WORKER_BYTES))


class Worker:
    def __init__(self, variables: dict[str, str]) -> None:
        os.environ.update(variables)

    def set_up(self, place: Place, scratch: Path | None, wandb_group: str | None) -> None:
        machine.prepare(cpu_only=not place.accelerated)
        from mjx_biped.search.trainer import Trainer

        if scratch:
            scratch.mkdir(exist_ok=True)
        self._scratch = tempfile.TemporaryDirectory(prefix=f"worker-{os.getpid()}-", dir=scratch)
        self._trainer = Trainer(Path(self._scratch.name), place.threads)
        self._news: Iterator[list[News]] = iter(())
        if wandb_group:
            import wandb

            wandb.setup(wandb.Settings(run_group=wandb_group, reinit="create_new", silent=True))

    def begin(self, job: Job) -> list[News]:
        self._news = self._trainer.train(job)
        return next(self._news)

    def go_on(self, pruned: bool) -> list[News]:
        self._trainer.pruned = pruned
        return next(self._news)

    def clean_up(self) -> None:
        self._scratch.cleanup()
