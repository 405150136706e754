"""Workers on this machine: a process for each GPU or, without any, for each core."""

import functools
import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from mjx_biped import machine
from mjx_biped.errors import UserError
from mjx_biped.search.messages import WORKER_BYTES, Slot
from mjx_biped.search.worker import Worker

_COUNT_GPUS = "import jax; print(sum(x.platform == 'gpu' for x in jax.local_devices()))"


def count_gpus(environment: dict[str, str]) -> int:
    """In another process, for JAX holds on to every GPU that it has seen."""
    if not importlib.util.find_spec("jax_plugins"):
        return 0
    environment = environment | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    found = subprocess.run(
        [sys.executable, "-c", _COUNT_GPUS], env=environment, capture_output=True, text=True
    )
    if found.returncode:
        raise UserError(f"JAX could not start: {found.stderr.strip().rpartition(chr(10))[2]}")
    return int(found.stdout.split()[-1])


class LocalPool:
    """`environment` is the user's, from before this process kept itself to the CPU."""

    def __init__(
        self, environment: dict[str, str], most: int | None, trials: int, scratch: Path
    ) -> None:
        self._environment, self.scratch, cores = environment, scratch, machine.cores()
        gpus = [str(index) for index in range(count_gpus(environment))]
        if "CUDA_VISIBLE_DEVICES" in environment:
            gpus = [x.strip() for x in environment["CUDA_VISIBLE_DEVICES"].split(",")][: len(gpus)]
        room = min(psutil.virtual_memory().available, machine.memory_bytes()) // WORKER_BYTES
        count = max(1, min(len(gpus[:most]) or most or min(cores, room), trials))
        names = [f"GPU {gpu}" for gpu in gpus[:count]] or [f"CPU {i}" for i in range(count)]
        threads = max(1, cores // count - 1)  # the learner has a thread too
        self._slots = [Slot(name, bool(gpus), threads) for name in names]

    def slots(self) -> list[Slot]:
        return self._slots

    def start(self, slot: Slot) -> tuple["WorkerProcess", dict[str, str]]:
        own = {"CUDA_VISIBLE_DEVICES": slot.name.removeprefix("GPU ")} if slot.gpu else {}
        return WorkerProcess(), self._environment | own


class WorkerProcess(ProcessPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"), _start)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        return self.submit(_call, method, *arguments)

    def close(self) -> None:
        self.submit(os._exit, 0)  # whatever it is training
        self.shutdown()


_worker = functools.cache(Worker)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_worker(), method)(*arguments)


def _start() -> None:
    def end_with_the_sweep() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the sweep, which ends its workers
    os.environ.clear()
    threading.Thread(target=end_with_the_sweep, daemon=True).start()
