"""Timings of the learner and the loop, taken inside a worker's process."""

import importlib.util
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import mujoco
import numpy as np

from experiments.bench import worker
from mjx_biped import machine
from mjx_biped.agents import replay
from mjx_biped.settings.base import Table
from mjx_biped.settings.config import resolve
from mjx_biped.settings.presets import ALGOS
from mjx_biped.training import checkpoints, hardware, summary
from mjx_biped.training.driver import Driver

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
        algos=list(ALGOS),
        **config.loop.table(),
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def update(settings: Table, sizes: list[int]) -> None:
    """One update of the critic and the actor, on a batch of random numbers of each size."""
    driver = Driver(resolve(settings, {"backend": "cpu"}))  # no physics is compiled
    loop, agent, rng = driver.loop, driver.hyper.agent, np.random.default_rng(0)
    ctx, row = loop.context(driver.hyper), loop.init.eval_shape(driver.hyper, 0).row
    memory, key = jax.eval_shape(lambda: replay.empty(row, loop.slots)), jax.random.PRNGKey(0)

    @jax.jit
    def updates(learner: Any, batches: replay.Batch) -> Any:
        def once(learner: Any, each: tuple[Any, Any]) -> Any:
            return loop.algorithm.update(ctx, learner, *each, True)

        return jax.lax.scan(once, learner, (batches, jax.random.split(key, UPDATES)))

    def measure(size: int) -> float:
        sizes = size, agent.n_step, loop.env.interface.history, agent.gamma
        shapes = jax.eval_shape(lambda memory: replay.sample(memory, key, *sizes), memory)
        batches = jax.tree.map(lambda x: rng.random((UPDATES, *x.shape), np.float32), shapes)
        seen = jax.tree.map(lambda x: x[0, :1], batches.observation)
        learner = jax.jit(lambda: loop.algorithm.init(ctx, seen, key))()
        batches = jax.device_put(batches)
        return typical(lambda: updates(learner, batches)) / UPDATES

    for size in sizes:
        report(seconds=measure(size))


def _prepared(settings: Table) -> Driver:
    driver = Driver(resolve(settings), machine.physics_threads())
    driver.prepare()
    return driver


def loop(settings: Table) -> None:
    """Act, step, store and update, sampling from all of replay as if it were full."""
    driver = _prepared(settings)
    program, span = driver.program, np.array([0, ITERATIONS], np.int32)
    program.replay = program.replay._replace(added=program.replay.added + driver.loop.slots)
    seconds = typical(lambda: program.advance(span, np.zeros(2, np.float32)))
    report(steps_per_s=ITERATIONS * driver.loop.robots / seconds)


def checkpoint(settings: Table, folder: str) -> None:
    """Saves and restores what a run does every minute, then what it does when it is stopped."""
    program, run = _prepared(settings).program, Path(folder)
    state = program.states[0]
    checkpoints.save(run, state, {}, 1)  # imports Orbax

    def measure(**parts: Any) -> None:
        report(seconds=timed(lambda: checkpoints.save(run, notes={}, keep=1, **parts)))
        saved = checkpoints.whole(run)[-1]
        report(seconds=timed(lambda: [checkpoints.restore(saved, *x) for x in parts.items()]))

    measure(state=state)
    rng, rows = np.random.default_rng(0), program.replay.rows
    rows = jax.tree.map(lambda x: rng.random(x.shape, np.float32).astype(x.dtype), rows)
    program.replay = jax.device_put(replay.Replay(rows, jax.numpy.int32(len(rows.age))))  # full
    del rows
    measure(state=state, replay=program.replay)
