"""DDPG: Lillicrap et al., "Continuous control with deep reinforcement learning", 2016."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mjx_biped.agents import core, critics
from mjx_biped.agents.core import Learner, Metrics, Now
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Batch

CRITIC = critics.Scalar()
QUIETEST_SHARE = 0.4  # robots explore with between this share of the noise and all of it


def _noise_size(now: Now) -> Array:
    start, end = now.settings.noise_start, now.settings.noise_end
    return start * (end / start) ** now.progress


def init(
    now: Now, observation: Observation, key: Array, critic: critics.Scalar = CRITIC
) -> Learner:
    actor_key, critic_key = jax.random.split(key)
    actor = core.new_net(now.actor().init(actor_key, observation))
    return Learner(actor, critic.init(now, observation, critic_key))


def act(now: Now, learner: Learner, observation: Observation, noise: Array) -> Array:
    shares = jnp.linspace(1, QUIETEST_SHARE, len(noise))[:, None]
    action = jnp.tanh(now.actor().apply(learner.actor.params, observation))
    return jnp.clip(action + _noise_size(now) * shares * noise, -1, 1)


def update(
    now: Now,
    learner: Learner,
    batch: Batch,
    key: Array,
    actor_too: bool,
    critic: critics.Scalar = CRITIC,
) -> tuple[Learner, Metrics]:
    smoothing = now.settings.target_noise * jax.random.normal(key, batch.action.shape)
    next_action = jnp.tanh(now.actor().apply(learner.actor.target, batch.next_observation))
    trained, metrics = critic.update(
        now, learner.critic, batch, jnp.clip(next_action + smoothing, -1, 1)
    )
    if not actor_too:
        return Learner(learner.actor, trained), metrics

    def loss(params: Any) -> tuple[Array, Metrics]:
        pre_tanh = now.actor().apply(params, batch.observation)
        value = critic.value(now, trained.params, batch.observation, jnp.tanh(pre_tanh))
        total = core.average(batch, core.saturation(now, pre_tanh) - value)
        return total, {"actor_loss": total, "noise": _noise_size(now)}

    actor, more = core.descend(now, learner.actor, loss)
    return Learner(actor, trained), metrics | more
