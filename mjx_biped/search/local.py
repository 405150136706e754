"""Workers on this machine: a process for each GPU or, without any, for each core."""

import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import psutil

from mjx_biped import machine
from mjx_biped.errors import UserError
from mjx_biped.search.parcels import WorkerLostError
from mjx_biped.search.worker import Place, Worker, room_for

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

    def __init__(self, environment: dict[str, str], most: int | None, trials: int) -> None:
        self._environment, cores = environment, machine.cores()
        gpus = [str(index) for index in range(count_gpus(environment))]
        if "CUDA_VISIBLE_DEVICES" in environment:
            gpus = [x.strip() for x in environment["CUDA_VISIBLE_DEVICES"].split(",")][: len(gpus)]
        room = room_for(psutil.virtual_memory().available)
        count = max(1, min(len(gpus[:most]) or most or min(cores, room), trials))
        threads = max(1, cores // count - 1)  # the learner has a thread too
        self._places = [Place(f"GPU {gpu}", True, threads, gpu=gpu) for gpu in gpus[:count]] or [
            Place(f"CPU {index}", False, threads) for index in range(count)
        ]

    def places(self) -> list[Place]:
        return self._places

    def start(self, place: Place) -> "Process":
        own = {"CUDA_VISIBLE_DEVICES": place.gpu} if place.accelerated else {}
        return Process(self._environment | own)


class Process:
    def __init__(self, environment: dict[str, str]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, environment), daemon=True)
        self._process.start()
        theirs.close()
        self._waiter = ThreadPoolExecutor(1)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        return self._waiter.submit(self._exchange, method, arguments)

    def close(self) -> None:
        self._process.kill()
        self._waiter.shutdown()
        self._process.join()

    def _exchange(self, *request: Any) -> Any:
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode or 0
            if code == -signal.SIGKILL:
                return WorkerLostError("it was killed, as happens when memory runs out")
            return WorkerLostError(signal.strsignal(-code) if code < 0 else f"exit status {code}")
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(pipe: Connection, environment: dict[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the sweep, which ends its workers
    os.environ.clear()
    threading.Thread(target=_end_with_the_sweep, daemon=True).start()
    worker = Worker(environment)
    try:
        while True:
            method, arguments = pipe.recv()
            try:
                answer = getattr(worker, method)(*arguments)
            except (UserError, OSError) as error:
                answer = UserError(str(error))
            pipe.send(answer)
    except (EOFError, ConnectionError):
        os._exit(1)


def _end_with_the_sweep() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
