"""The environment: a batch of robots that get commands, pushes and rewards, and restart."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from biped_runtime import interface as io
from biped_runtime.interface import Array
from mjx_biped.pytrees import trace_settings
from mjx_biped.settings.config import Config
from mjx_biped.settings.task import Commands, Pushes, Term
from mjx_biped.sim import land, rotations, soles
from mjx_biped.sim.contacts import Contacts
from mjx_biped.sim.draws import TRAIT_SIGNS, Pool
from mjx_biped.sim.plant import Body, Plant, Setup, readings
from mjx_biped.tasks import commands, curriculum, gait, observations, pushes, rewards
from mjx_biped.tasks.actions import build_interface
from mjx_biped.tasks.gait import Gait, Step

POOL_SIZE, POOL_SEED = 4096, 0  # the judges draw their robots from other seeds
SWING_LAG_S = 0.06  # a foot cannot rise before the pulse has arrived and the motor has turned

trace_settings(Term, static=("file",))
trace_settings(Commands)
trace_settings(Pushes)


class World(NamedTuple):
    """The settings that can change without a recompilation."""

    pool: Pool
    reward: dict[str, Term]
    commands: Commands
    pushes: Pushes


class State(NamedTuple):
    body: Body
    gait: Gait
    memory: io.Memory
    context: Array
    command: Array
    swings: Array  # the clock's recent lifts, oldest first
    age: Array  # control steps since the reset
    shove: pushes.Shove
    level: Array  # of the ground
    strayed_m: Array  # the speed error, summed over the episode's time
    score: Array  # since the reset: the task's published reward if it has one, else training's
    ended: Array  # this is an episode's last state; the next step restarts it


class Result(NamedTuple):
    """What a step led to. A step that only restarts an episode is not `valid`.

    So an episode's last observation is kept like any other, and a time limit can bootstrap.
    """

    reward: Array
    fell: Array
    valid: Array
    broken: Array  # the physics blew up
    terms: dict[str, Array]


class Env:
    def __init__(self, config: Config, robots: int, backend: str, threads: int = 1) -> None:
        self.settings, self.robots = config.env, robots
        self.levels, self._promotion_m_s = config.terrain.levels, config.terrain.promotion_m_s
        self.terms = {name: rewards.find(name, term) for name, term in config.reward.items()}
        self._published = rewards.published(config.task)
        setup = Setup(
            robots,
            config.env.control_hz,
            config.env.substeps,
            config.randomization.delay_s[1],
            backend,
            Contacts(
                config.env.soles,
                land=land.curriculum(config.terrain, config.robot.size),
                sensed=soles.needed(config.env.inputs),
            ),
            threads=threads,
            solver_iterations=config.env.solver_iterations,
        )
        self.plant = Plant(config.robot, setup)
        self.anatomy, self.dt_s = self.plant.anatomy, self.plant.dt_s
        self.interface = commands.steered(build_interface(config, self.anatomy), config.commands)

    def world(self, config: Config) -> World:
        pool = self.plant.load(self.plant.draw(config.randomization, POOL_SIZE, POOL_SEED))
        return World(pool, config.reward, config.commands, config.pushes)

    def reward_range(self, world: World) -> tuple[Array, Array]:
        return self.settings.reward_floor, rewards.ceiling(world.reward, self.dt_s)

    def reset(self, world: World, key: Array) -> State:
        fresh = jax.vmap(partial(self._fresh, world, jnp.int32(0)))(self._dice(key))
        return jax.vmap(self._observe)(fresh)

    def privileged(self, world: World, state: State) -> Array:
        traits = world.pool.traits[state.body.draw]
        return jax.vmap(lambda one, traits: self._privileged(one, traits)[0])(state, traits)

    def privileged_mirror(self, state: State) -> observations.Mirror:
        return self._privileged(jax.tree.map(lambda x: x[0], state), TRAIT_SIGNS)[1]

    def start(self, world: World, state: State, action: Array, key: Array) -> tuple[Any, Array]:
        """Starts a step; see `Physics.start`."""
        _, targets = io.act(jnp, self.interface, state.memory, action)
        push = pushes.kick(world.pushes, self.dt_s, jax.random.uniform(key, (self.robots, 3)))
        force = state.shove.force_n
        pending, started = self.plant.start(world.pool, state.body, targets, push, force)
        return (state, action, pending), started

    def finish(
        self, world: World, pending: Any, after: Array, key: Array, progress: Array
    ) -> tuple[State, Result]:
        state, action, pending = pending
        noise_key, dice_key = jax.random.split(key)
        body, broken = self.plant.finish(world.pool, pending, after, noise_key)
        advance = jax.vmap(partial(self._advance, world, progress))
        return advance(state, action, body, broken, self._dice(dice_key))

    def step(
        self, world: World, state: State, action: Array, key: Array, progress: Array = 1.0
    ) -> tuple[State, Result]:
        start_key, finish_key = jax.random.split(key)
        return self.finish(
            world, *self.start(world, state, action, start_key), finish_key, progress
        )

    def _advance(
        self,
        world: World,
        progress: Array,
        state: State,
        action: Array,
        body: Body,
        broken: Array,
        dice: dict[str, Array],
    ) -> tuple[State, Result]:
        moved = gait.track(self.anatomy, self.dt_s, state.gait, body, state.command)
        toppling = body.rotation[2, 2] < math.cos(self.settings.fall_tilt_rad)
        moved = moved._replace(fell=moved.fell | toppling)
        step = Step(
            body=body,
            previous=state.body,
            gait=moved,
            command=state.command,
            action=action,
            previous_action=state.memory.action,
            swing=state.swings[0],
            anatomy=self.anatomy,
            dt_s=self.dt_s,
            wanted=self._wanted(state),
            size=self.plant.robot.size,
        )
        terms = rewards.weigh(self.terms, world.reward, step, progress)
        reward = jnp.maximum(sum(terms.values()), self.settings.reward_floor)
        points = rewards.total(self._published, step) if self._published else reward
        broken = ~state.ended & (broken | ~jnp.isfinite(reward))
        valid = ~(state.ended | broken)
        reward, terms = jax.tree.map(lambda x: jnp.where(valid, x, 0), (reward, terms))

        followed = state.strayed_m < self._promotion_m_s * state.age * self.dt_s
        level = curriculum.next_level(state.level, self.levels, state.gait.fell, followed, dice)
        fresh = self._fresh(world, level, dice)
        error_m_s = jnp.linalg.norm((moved.cycle.mean(0) - step.wanted)[:2])
        change = dice["change"][0] < world.commands.change_hz * self.dt_s
        going = state._replace(
            body=body,
            gait=moved,
            memory=state.memory._replace(action=action),
            command=jnp.where(change, fresh.command, state.command),
            age=state.age + 1,
            shove=pushes.shove(world.pushes, self.dt_s, state.shove, dice["shove"]),
            strayed_m=state.strayed_m + error_m_s * self.dt_s,
            score=state.score + points,
            ended=moved.fell | (state.age + 1 >= self.settings.episode_steps),
        )
        state = self._observe(jax.tree.map(partial(jnp.where, valid), going, fresh))
        return state, Result(reward, valid & moved.fell, valid, broken, terms)

    def _dice(self, key: Array) -> dict[str, Array]:
        """Uniform numbers for a reset or a new command, from one call because each is costly."""
        sizes = {"draw": 1, "change": 1, "joints": len(self.anatomy.joints)}
        sizes |= commands.DICE | pushes.DICE | curriculum.DICE
        dice, named = jax.random.uniform(key, (self.robots, sum(sizes.values()))), {}
        for name, size in sizes.items():
            named[name], dice = dice[:, :size], dice[:, size:]
        return named

    def _fresh(self, world: World, level: Array, dice: dict[str, Array]) -> State:
        draw = jnp.int32(dice["draw"][0] * len(world.pool.traits))
        errors = self.settings.start_noise_rad * (2 * dice["joints"] - 1)
        plot = curriculum.plot(level, dice)
        body = self.plant.stand(world.pool, draw, errors, plot, dice["place"])
        return State(
            body=body,
            gait=gait.standing(self.anatomy, body, self.interface.gait_ticks),
            memory=io.blank_memory(jnp, self.interface),
            context=jnp.zeros(io.context_size(self.interface)),
            command=commands.draw(world.commands, bool(self.interface.steering), dice),
            swings=jnp.zeros((round(SWING_LAG_S / self.dt_s) + 1, 2)),
            age=jnp.int32(0),
            shove=pushes.calm(world.pushes, dice["shove"]),
            level=level,
            strayed_m=jnp.zeros(()),
            score=jnp.zeros(()),
            ended=jnp.bool_(False),
        )

    def _observe(self, state: State) -> State:
        seen = readings(state.body) | {"command": state.command}
        memory, context = io.observe(jnp, self.interface, state.memory, seen)
        swing = io.swing(jnp, self.interface, memory.tick)
        swings = jnp.concatenate([state.swings[1:], swing[None]])
        return state._replace(memory=memory, context=context, swings=swings)

    def _wanted(self, state: State) -> Array:
        """The command in the torso's frame. Facing away must not make it smaller."""
        if not self.interface.steering:
            return state.command
        turn = state.context[2]
        return rotations.to_local(state.body.rotation, state.command).at[2].set(turn)

    def _privileged(self, state: State, traits: Array) -> tuple[Array, observations.Mirror]:
        return observations.privileged(
            self.anatomy, state.body, state.gait, self._wanted(state), state.swings[0], traits
        )
