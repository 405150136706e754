"""Timings of the learner and the loop, taken inside a worker's process."""

import importlib.util
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import jax
import mujoco
import numpy as np

from experiments.bench import worker
from mjx_biped import machine
from mjx_biped.agents import replay
from mjx_biped.settings.base import Table
from mjx_biped.settings.config import Config, resolve
from mjx_biped.training import checkpoints, hardware, summary
from mjx_biped.training.run import Run

REPEATS = 5
UPDATES, ITERATIONS = 20, 20  # in one timed call


def timed(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - start


def typical(call: Callable[[], Any]) -> float:
    """The median of a few calls, after one that compiles."""
    timed(call)
    return float(np.median([timed(call) for _ in range(REPEATS)]))


def report(**result: Any) -> None:
    device_mb = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0) / 2**20
    worker.report(result | {"memory_mb": summary.peak_memory_mb(), "device_mb": device_mb})


def survey() -> None:
    """The machine, and the default sizes on it."""
    device = hardware.find_device()
    config = hardware.fit(resolve(), device)
    report(
        hardware=f"{device}; {_processor()}" + device.accelerated * f", {machine.cores()} cores",
        versions=f"Python {platform.python_version()}, JAX {jax.__version__}, "
        f"MuJoCo {mujoco.__version__}",
        accelerated=device.accelerated,
        backend=config.backend,
        warp=importlib.util.find_spec("warp") is not None,
        algos=get_args(Config.model_fields["algo"].annotation),
        **config.loop.table(),
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def update(settings: Table, sizes: list[int]) -> None:
    """One update of the critic and the actor, on a batch of random numbers of each size."""
    run = Run(resolve(settings, {"backend": "cpu"}), time.time())  # no physics is compiled
    loop, agent, rng = run.loop, run.knobs.agent, np.random.default_rng(0)
    now = loop.now(run.knobs)
    memory, key = loop.init.eval_shape(run.knobs, 0)[1], jax.random.PRNGKey(0)

    @jax.jit
    def updates(learner: Any, batches: replay.Batch) -> Any:
        def once(learner: Any, each: tuple[Any, Any]) -> Any:
            return loop.algorithm.update(now, learner, *each, True)

        return jax.lax.scan(once, learner, (batches, jax.random.split(key, UPDATES)))

    def measure(size: int) -> float:
        sizes = size, agent.n_step, loop.env.interface.history, agent.gamma
        shapes = jax.eval_shape(lambda memory: replay.sample(memory, key, *sizes), memory)
        batches = jax.tree.map(lambda x: rng.random((UPDATES, *x.shape), np.float32), shapes)
        seen = jax.tree.map(lambda x: x[0, :1], batches.observation)
        learner = jax.jit(lambda: loop.algorithm.init(now, seen, key))()
        batches = jax.device_put(batches)
        return typical(lambda: updates(learner, batches)) / UPDATES

    for size in sizes:
        report(seconds=measure(size))


def loop(settings: Table) -> None:
    """Act, step, store and update, sampling from all of replay as if it were full."""
    run = Run(resolve(settings), time.time())
    run.prepare()
    run.replay = run.replay._replace(added=run.replay.added + run.loop.slots)
    span, pace = np.array([0, ITERATIONS], np.int32), np.zeros(2, np.float32)

    def advance() -> Any:
        run.carry, run.replay, sums = run.loop.advance(run.knobs, run.carry, run.replay, span, pace)
        return sums

    report(steps_per_s=ITERATIONS * run.loop.robots / typical(advance))


def checkpoint(settings: Table, folder: str) -> None:
    """Saves and restores what a run does every minute, then what it does when it is stopped."""
    run = Run(resolve(settings), time.time())
    run.prepare()
    checkpoints.save(Path(folder), {"state": run.carry}, {}, 1)  # imports Orbax

    def measure(parts: dict[str, Any]) -> None:
        report(seconds=timed(lambda: checkpoints.save(Path(folder), parts, {}, 1)))
        saved = checkpoints.whole(Path(folder))[-1]
        report(seconds=timed(lambda: [checkpoints.restore(saved, *x) for x in parts.items()]))

    measure({"state": run.carry})
    # Zeros would compress to nothing.
    rng = np.random.default_rng(0)
    rows = jax.tree.map(lambda x: rng.random(x.shape, np.float32).astype(x.dtype), run.replay.rows)
    run.replay = jax.device_put(run.replay._replace(rows=rows))
    del rows
    measure({"state": run.carry, "replay": run.replay})
