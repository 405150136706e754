"""Workers as actors on a Ray cluster. Ray places each one, or holds it back until it can."""

import contextlib
import logging
import os
import socket
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from mjx_biped.errors import UserError
from mjx_biped.search.messages import WORKER_BYTES, Slot
from mjx_biped.search.study import Study
from mjx_biped.search.worker import Worker

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
try:
    import ray
except ImportError as error:
    raise UserError("--ray needs Ray; install it with: pip install 'mjx-biped[ray]'") from error

CONNECT_S, CLEAN_UP_S = 5, 2
ON_A_GPU: dict[str, Any] = {"num_gpus": 1, "num_cpus": 0}
ON_A_CPU: dict[str, Any] = {"num_cpus": 1, "memory": WORKER_BYTES}


def connect(address: str) -> Any:
    """A context manager."""
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            parts = urlsplit(f"//{address}")
            if not parts.hostname or not parts.port or parts.path:
                raise ValueError("give the head node's HOST:PORT, or auto")
            socket.create_connection((parts.hostname, parts.port), CONNECT_S).close()
        return ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        cause = f"no cluster answers there ({error})" if isinstance(error, OSError) else error
        raise UserError(f"--ray {address}: {cause}") from error


class RayPool:
    scratch = None

    def __init__(self, environment: dict[str, str], most: int | None, study: Study) -> None:
        self._most, self._study = most, study
        # So that WANDB_MODE=offline, for one, holds on every node.
        self._variables = {name: x for name, x in environment.items() if name.startswith("WANDB_")}

    def slots(self) -> list[Slot]:
        """Once a sweep has seen a GPU, even before it was resumed, it waits for one."""
        has = ray.cluster_resources()
        kind = "GPU" if self._study.needs_gpus(seen="GPU" in has) else "CPU"
        count = int(has.get(kind, 0))
        return [Slot(f"{kind} {i}", kind == "GPU") for i in range(count)][: self._most]

    def start(self, slot: Slot) -> tuple["WorkerActor", dict[str, str]]:
        actor = ray.remote(**(ON_A_GPU if slot.gpu else ON_A_CPU))(Worker)
        return WorkerActor(actor.remote()), self._variables


class WorkerActor:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        return getattr(self._handle, method).remote(*arguments).future()

    def close(self) -> None:
        with contextlib.suppress(ray.exceptions.RayError):
            ray.get(self._handle.clean_up.remote(), timeout=CLEAN_UP_S)
        ray.kill(self._handle)
