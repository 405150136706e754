"""The policy of SAC and MPO: a diagonal Gaussian, squashed by a tanh."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mjx_biped.agents import core
from mjx_biped.agents.core import AgentContext, Learner, TrainState
from mjx_biped.agents.observation import Observation

LOG_STD_RANGE = (-5.0, 0.5)


class Gaussian(NamedTuple):
    mean: Array
    log_std: Array

    def sample(self, noise: Array) -> Array:
        return self.mean + jnp.exp(self.log_std) * noise

    def log_density(self, x: Array) -> Array:
        z = (x - self.mean) * jnp.exp(-self.log_std)
        return (-z * z / 2 - self.log_std - jnp.log(2 * jnp.pi) / 2).sum(-1)

    def squashed_log_density(self, x: Array) -> Array:
        """Of `tanh(x)`. The Jacobian, log(1 - tanh²), is in a form that never overflows."""
        return self.log_density(x) - (2 * (jnp.log(2) - x - jax.nn.softplus(-2 * x))).sum(-1)

    def kl(self, other: "Gaussian") -> Array:
        """KL(self || other), for each action."""
        log_ratio = self.log_std - other.log_std
        shift = (self.mean - other.mean) * jnp.exp(-other.log_std)
        return (jnp.expm1(2 * log_ratio) + shift * shift) / 2 - log_ratio


def new_actor(ctx: AgentContext, observation: Observation, key: Array) -> TrainState:
    return core.new_train_state(ctx.actor(stochastic=True).init(key, observation))


def policy(ctx: AgentContext, params: Any, observation: Observation) -> Gaussian:
    """An output of zero is a standard deviation of `noise_start`."""
    mean, raw = ctx.actor(stochastic=True).apply(params, observation)
    low, high = LOG_STD_RANGE
    start = jnp.clip((jnp.log(ctx.settings.noise_start) - low) / (high - low), 0.01, 0.99)
    return Gaussian(mean, low + (high - low) * jax.nn.sigmoid(raw + jax.scipy.special.logit(start)))


def act(ctx: AgentContext, learner: Learner, observation: Observation, noise: Array) -> Array:
    return jnp.tanh(policy(ctx, learner.actor.params, observation).sample(noise))
