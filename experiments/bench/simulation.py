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
from mjx_biped.sim.physics import Inputs, Motion
from mjx_biped.tasks.env import POOL_SEED, POOL_SIZE, Env, State, World

STEPS = 40
ACTION_SPREAD = 0.2  # as in exploration: some robots step, some fall and restart


class Given(NamedTuple):
    """What the physics was given: (steps, robots, ...)."""

    draw: Array
    motion: Motion
    inputs: Inputs


def compare(backend: str, robots: int, task: str = "walk") -> None:
    """Ours is the whole of `Env.step`: servos, physics, IMU, rewards, restarts, observations."""
    config = resolve({"task": task})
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
            return state, (Given(*start.call_args.args[1:]), result)

        return jax.lax.scan(step, state, actions)

    # On uneven ground, every robot goes to the hardest level when it first restarts.
    start = jax.jit(env.reset)(world, key)
    under_way = steps(world, start._replace(level=start.level + env.levels, ended=~start.ended))[0]
    given = steps(world, under_way)[1][0]
    bare = _batch(env, config, given, threads) if backend == "cpu" else _mjx(env, world, given)
    bare()
    # In turn, so that a change in the machine's load reaches both.
    pairs = [(probes.timed(lambda: steps(world, under_way)), bare()) for _ in range(probes.REPEATS)]
    ours_s, bare_s = np.median(pairs, axis=0)
    probes.report(ours=STEPS * robots / ours_s, bare=STEPS * robots / bare_s)


def _batch(env: Env, config: Config, given: Given, threads: int) -> Callable[[], float]:
    """Only `rollout` is timed, and it records nothing."""
    sims = batch.Batch(env.plant.model, env.robots, nthread=threads)
    models = env.plant.draw(config.randomization, POOL_SIZE, POOL_SEED).model
    draws, motion, inputs = jax.device_get(given)

    def replay() -> float:
        seconds = 0.0
        for i, control in enumerate(np.asarray(inputs.setpoints, np.float64)):
            for name, rows in models.items():
                sims.expand(name)[:] = rows[draws[i]]
            sims.qpos, sims.qvel, sims.qacc_warmstart = (x[i] for x in motion)
            sims.qfrc_applied[:, :3] = inputs.force[i]
            if inputs.ground.size:
                sims.mocap_pos, sims.mocap_quat = np.split(inputs.ground[i], [3], axis=2)
            start = time.perf_counter()
            sims.rollout(config.env.substeps, control, record=())
            seconds += time.perf_counter() - start
        return seconds

    return replay


def _mjx(env: Env, world: World, given: Given) -> Callable[[], float]:
    from mjx_biped.sim.mjx_physics import mjx

    physics: Any = env.plant.physics

    @jax.vmap
    def step(fields: dict[str, Array], motion: Motion, inputs: Inputs) -> Array:
        model = physics.model.replace(**fields)
        data = physics.surrounded(inputs).replace(
            qpos=motion.qpos, qvel=motion.qvel, qacc_warmstart=motion.warmstart
        )
        data, _ = jax.lax.scan(
            lambda data, ctrl: (mjx.step(model, data.replace(ctrl=ctrl)), None),
            data,
            inputs.setpoints,
        )
        return data.qpos

    @jax.jit
    def replay(models: dict[str, Array], given: Given) -> Array:
        with jax.default_matmul_precision("highest"):
            return jax.lax.map(
                lambda x: step({name: rows[x.draw] for name, rows in models.items()}, *x[1:]),
                given,
            )

    return lambda: probes.timed(lambda: replay(world.pool.model, given))
