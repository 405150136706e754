"""Workers as actors on an existing Ray cluster: one for each GPU or, without any, each core."""

import contextlib
import logging
import os
import socket
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from mjx_biped.errors import UserError
from mjx_biped.search.parcels import WorkerLostError
from mjx_biped.search.worker import Place, Worker, room_for

LOOK_EVERY_S, CONNECT_S, CLEAN_UP_S = 2, 5, 2


@contextlib.contextmanager
def connect(address: str, environment: dict[str, str], most: int | None) -> Iterator["Cluster"]:
    if address != "auto":
        _reach(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise UserError("--ray needs Ray; install it with: pip install 'mjx-biped[ray]'") from error
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UserError(f"--ray {address}: {error}") from error
    try:
        yield Cluster(ray, environment, most)
    finally:
        ray.shutdown()


def _reach(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port or parts.path:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), CONNECT_S).close()
    except ValueError as error:
        raise UserError(f"--ray {address}: give the head node's HOST:PORT, or auto") from error
    except OSError as error:
        raise UserError(f"--ray {address}: no cluster answers there ({error})") from error


class Cluster:
    def __init__(self, ray: Any, environment: dict[str, str], most: int | None) -> None:
        self._ray, self._most = ray, most
        # So that WANDB_MODE=offline, for one, holds on every node.
        self._variables = {name: x for name, x in environment.items() if name.startswith("WANDB_")}
        self._places: list[Place] = []
        self._looked_at = -float("inf")

    def places(self) -> list[Place]:
        """Nodes may come and go. If any has a GPU, only those that do are used."""
        if time.monotonic() - self._looked_at >= LOOK_EVERY_S:
            self._looked_at, self._places = time.monotonic(), []
            nodes = self._ray.nodes()  # with the dead ones, so that a lost GPU is waited for
            gpus = any(node["Resources"].get("GPU") for node in nodes)
            for node in (node for node in nodes if node["Alive"]):
                has, kind = node["Resources"], "GPU" if gpus else "CPU"
                count = int(has.get(kind, 0))
                for index in range(count if gpus else min(count, room_for(has.get("memory", 0)))):
                    name = f"{node['NodeManagerAddress']} {node['NodeID'][:6]} {kind} {index}"
                    self._places.append(Place(name, gpus, node=node["NodeID"]))
        return self._places[: self._most]

    def start(self, place: Place) -> "Actor":
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        actor = self._ray.remote(Worker).options(
            num_cpus=int(not place.accelerated),
            num_gpus=int(place.accelerated),
            scheduling_strategy=NodeAffinitySchedulingStrategy(place.node, soft=False),
        )
        return Actor(self._ray, actor.remote(self._variables))


class Actor:
    def __init__(self, ray: Any, handle: Any) -> None:
        self._ray, self._handle = ray, handle

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        answer: Future[Any] = Future()
        errors = self._ray.exceptions

        def pass_on(done: Future[Any]) -> None:
            error = done.exception()
            if error is None:
                answer.set_result(done.result())
            elif isinstance(error, errors.RayTaskError):
                answer.set_exception(UserError(f"on a node: {error.cause}"))
            else:
                answer.set_result(WorkerLostError(_gist(error)))

        getattr(self._handle, method).remote(*arguments).future().add_done_callback(pass_on)
        return answer

    def close(self) -> None:
        with contextlib.suppress(self._ray.exceptions.RayError):
            self._ray.get(self._handle.clean_up.remote(), timeout=CLEAN_UP_S)
        self._ray.kill(self._handle)


def _gist(error: BaseException) -> str:
    """Ray's messages run to a page."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    missing = [line for line in lines if line.startswith(("ModuleNotFoundError", "ImportError"))]
    return f"{missing[-1]}; install mjx-biped on every node" if missing else lines[0][:200]
