"""DDPG: Lillicrap et al., "Continuous control with deep reinforcement learning", 2016."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mjx_biped.agents import core, critics
from mjx_biped.agents.core import AgentContext, Learner, Metrics
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Batch

CRITIC = critics.Scalar()
QUIETEST_SHARE = 0.4  # robots explore with between this share of the noise and all of it


def _noise_size(ctx: AgentContext) -> Array:
    start, end = ctx.settings.noise_start, ctx.settings.noise_end
    return start * (end / start) ** ctx.progress


def init(
    ctx: AgentContext, observation: Observation, key: Array, critic: critics.Scalar = CRITIC
) -> Learner:
    actor_key, critic_key = jax.random.split(key)
    actor = core.new_train_state(ctx.actor().init(actor_key, observation))
    return Learner(actor, critic.init(ctx, observation, critic_key))


def act(ctx: AgentContext, learner: Learner, observation: Observation, noise: Array) -> Array:
    shares = jnp.linspace(1, QUIETEST_SHARE, len(noise))[:, None]
    action = jnp.tanh(ctx.actor().apply(learner.actor.params, observation))
    return jnp.clip(action + _noise_size(ctx) * shares * noise, -1, 1)


def update(
    ctx: AgentContext,
    learner: Learner,
    batch: Batch,
    key: Array,
    actor_too: bool,
    critic: critics.Scalar = CRITIC,
) -> tuple[Learner, Metrics]:
    smoothing = ctx.settings.target_noise * jax.random.normal(key, batch.action.shape)
    next_action = jnp.tanh(ctx.actor().apply(learner.actor.target, batch.next_observation))
    trained, metrics = critic.update(
        ctx, learner.critic, batch, jnp.clip(next_action + smoothing, -1, 1)
    )
    if not actor_too:
        return Learner(learner.actor, trained), metrics

    def loss(params: Any) -> tuple[Array, Metrics]:
        pre_tanh = ctx.actor().apply(params, batch.observation)
        value = critic.value(ctx, trained.params, batch.observation, jnp.tanh(pre_tanh))
        total = core.average(batch, core.saturation(ctx, pre_tanh) - value)
        return total, {"actor_loss": total, "noise": _noise_size(ctx)}

    actor, more = core.descend(ctx, learner.actor, loss)
    return Learner(actor, trained), metrics | more
