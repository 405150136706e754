"""Replay in device memory, with n-step returns.

A row holds one frame for every robot. Histories and next observations are put together when a
batch is sampled, so each frame is stored once.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mjx_biped.agents.observation import Observation, reflect


class Timestep(NamedTuple):
    """An observation, the action taken there, and what followed.

    An episode's last observation has a row of its own, which is masked out: returns stop at
    such a row and, unless the robot fell, bootstrap from it.
    """

    frame: Array
    context: Array
    privileged: Array
    age: Array  # how many earlier rows belong to the same episode
    action: Array
    reward: Array
    terminated: Array
    mask: Array


class Replay(NamedTuple):
    rows: Timestep  # (slots, robots, ...)
    added: Array  # rows, ever


class Batch(NamedTuple):
    observation: Observation
    action: Array
    reward: Array  # discounted, over up to n steps
    discount: Array  # on the next observation's value
    next_observation: Observation
    weight: Array  # 0 for a row that starts no transition


def empty(row: Timestep, slots: int, seeds: tuple[int, ...] = ()) -> Replay:
    rows = jax.tree.map(lambda x: jnp.zeros((*seeds, slots, *x.shape), x.dtype), row)
    return Replay(rows, jnp.int32(0))


def add(replay: Replay, row: Timestep) -> Replay:
    slot = replay.added % len(replay.rows.age)
    rows = jax.tree.map(
        lambda rows, x: jax.lax.dynamic_update_index_in_dim(rows, x, slot, 0), replay.rows, row
    )
    return Replay(rows, replay.added + 1)


def sample(replay: Replay, key: Array, size: int, n_step: int, history: int, gamma: Any) -> Batch:
    """Only from rows whose history and n steps lie between the oldest row and the newest."""
    slots, robots = replay.rows.age.shape
    first = jnp.maximum(replay.added - slots, 0) + history - 1
    choices = jnp.maximum(replay.added - n_step - first, 1)
    bits = jax.random.bits(key, (2, size)) >> 1
    time, robot = first + jnp.int32(bits[0]) % choices, jnp.int32(bits[1]) % robots
    batch = gather(replay, time, robot, n_step, history, gamma)
    return batch._replace(weight=batch.weight * (time + n_step < replay.added))


def gather(
    replay: Replay, time: Array, robot: Array, n_step: int, history: int, gamma: Any
) -> Batch:
    slots, robots = replay.rows.age.shape
    rows = jax.tree.map(lambda x: x.reshape(slots * robots, *x.shape[2:]), replay.rows)

    def read(column: Array, when: Array) -> Array:
        index = when % slots * robots + (robot if when.ndim == 1 else robot[:, None])
        return column.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def observation(when: Array) -> Observation:
        back = jnp.minimum(jnp.arange(history)[::-1], read(rows.age, when)[:, None])
        frames = read(rows.frame, when[:, None] - back)
        return Observation(frames, read(rows.context, when), read(rows.privileged, when))

    window = time[:, None] + jnp.arange(n_step)
    counted = jnp.cumprod(jnp.int32(read(rows.mask, window)), axis=1)
    steps = counted.sum(1)
    terminated = (counted * read(rows.terminated, window)).any(1)
    return Batch(
        observation=observation(time),
        action=read(rows.action, time),
        reward=(counted * read(rows.reward, window) * gamma ** jnp.arange(n_step)).sum(1),
        discount=jnp.where(terminated, 0, gamma**steps),
        next_observation=observation(time + steps),
        weight=jnp.float32(counted[:, 0]),
    )


def mirror_half(batch: Batch, mirrors: Observation, action_mirror: object) -> Batch:
    half = len(batch.action) // 2

    def mirrored(x: Array, mirror: object) -> Array:
        return jnp.concatenate([reflect(x[:half], mirror), x[half:]])

    return batch._replace(
        observation=Observation(*map(mirrored, batch.observation, mirrors)),
        action=mirrored(batch.action, action_mirror),
        next_observation=Observation(*map(mirrored, batch.next_observation, mirrors)),
    )
