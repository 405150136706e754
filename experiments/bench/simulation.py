"""Our simulation step beside the bare engine, on the same models, states and controls."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from mujoco import batch

from biped_runtime.interface import Array
from experiments.bench import probes
from mjx_biped import machine
from mjx_biped.settings.config import Config, resolve
from mjx_biped.sim.physics import Motion
from mjx_biped.tasks.env import POOL_SEED, POOL_SIZE, Env, State, World

STEPS = 40
ACTION_SPREAD = 0.2  # as in exploration: some robots step, some fall and restart


class Inputs(NamedTuple):
    """What the physics was given: (steps, robots, ...)."""

    draw: Array
    motion: Motion
    setpoints: Array


def compare(backend: str, robots: int) -> None:
    """Ours is the whole of `Env.step`: servos, physics, IMU, rewards, restarts, observations."""
    config = resolve()
    threads = machine.physics_threads()
    env = Env(config, robots, backend, threads)
    world, key = env.world(config), jax.random.PRNGKey(0)
    shape = STEPS, robots, len(env.anatomy.joints)
    actions = ACTION_SPREAD * jax.random.normal(key, shape), jax.random.split(key, STEPS)

    @jax.jit
    def steps(world: World, state: State) -> tuple[State, Any]:
        def step(state: State, each: tuple[Array, Array]) -> tuple[State, Any]:
            physics = env.plant.physics
            with mock.patch.object(physics, "start", wraps=physics.start) as start:
                state, result = env.step(world, state, *each)
            return state, (Inputs(*start.call_args.args[1:]), result)

        return jax.lax.scan(step, state, actions)

    under_way = steps(world, jax.jit(env.reset)(world, key))[0]
    inputs = steps(world, under_way)[1][0]
    bare = _batch(env, config, inputs, threads) if backend == "cpu" else _mjx(env, world, inputs)
    bare()
    # In turn, so that a change in the machine's load reaches both.
    pairs = [(probes.timed(lambda: steps(world, under_way)), bare()) for _ in range(probes.REPEATS)]
    ours_s, bare_s = np.median(pairs, axis=0)
    probes.report(ours=STEPS * robots / ours_s, bare=STEPS * robots / bare_s)


def _batch(env: Env, config: Config, inputs: Inputs, threads: int) -> Callable[[], float]:
    """Only `rollout` is timed, and it records nothing."""
    sims = batch.Batch(env.plant.model, env.robots, nthread=threads)
    models = env.plant.draw(config.randomization, POOL_SIZE, POOL_SEED).model
    draws, motion, setpoints = jax.device_get(inputs)

    def replay() -> float:
        seconds = 0.0
        for i, control in enumerate(np.asarray(setpoints, np.float64)):
            for name, rows in models.items():
                sims.expand(name)[:] = rows[draws[i]]
            sims.qpos, sims.qvel, sims.qacc_warmstart = (x[i] for x in motion)
            start = time.perf_counter()
            sims.rollout(config.env.substeps, control, record=())
            seconds += time.perf_counter() - start
        return seconds

    return replay


def _mjx(env: Env, world: World, inputs: Inputs) -> Callable[[], float]:
    from mjx_biped.sim.mjx_physics import mjx

    physics: Any = env.plant.physics

    @jax.vmap
    def step(fields: dict[str, Array], motion: Motion, setpoints: Array) -> Array:
        model = physics.model.replace(**fields)
        data = physics.blank.replace(
            qpos=motion.qpos, qvel=motion.qvel, qacc_warmstart=motion.warmstart
        )
        data, _ = jax.lax.scan(
            lambda data, ctrl: (mjx.step(model, data.replace(ctrl=ctrl)), None), data, setpoints
        )
        return data.qpos

    @jax.jit
    def replay(models: dict[str, Array], inputs: Inputs) -> Array:
        with jax.default_matmul_precision("highest"):
            return jax.lax.map(
                lambda x: step({name: rows[x.draw] for name, rows in models.items()}, *x[1:]),
                inputs,
            )

    return lambda: probes.timed(lambda: replay(world.pool.model, inputs))
