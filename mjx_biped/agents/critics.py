"""Critics that predict a return's mean, or its whole distribution."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mjx_biped.agents import core
from mjx_biped.agents.core import AgentContext, Metrics, TrainState
from mjx_biped.agents.networks import Critic
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Batch


def project(atoms: Array, returns: Array, probabilities: Array) -> Array:
    """Shares each return's probability between its two nearest `atoms`, which are evenly spaced.

    Bellemare et al., "A Distributional Perspective on Reinforcement Learning", 2017, eq. 7.
    """
    size, count = returns.shape
    place = jnp.clip((returns - atoms[0]) / (atoms[1] - atoms[0]), 0, count - 1)
    below = jnp.minimum(jnp.floor(place), count - 2)
    upper = probabilities * (place - below)
    index = (jnp.int32(below) + count * jnp.arange(size)[:, None]).ravel()
    shares = jnp.stack([probabilities - upper, upper], axis=-1).reshape(-1, 2)
    sums = jnp.zeros((size * count, 2)).at[index].add(shares, mode="promise_in_bounds")
    sums = sums.reshape(size, count, 2)
    return sums[..., 0] + jnp.roll(sums[..., 1], 1, axis=-1)


class Scalar:
    """`copies` critics, each trained towards the least hopeful of their targets."""

    def __init__(self, copies: int = 1) -> None:
        self.copies = copies

    def init(self, ctx: AgentContext, observation: Observation, key: Array) -> TrainState:
        action = jnp.zeros((len(observation.context), ctx.actions))
        keys = jax.random.split(key, self.copies)
        return core.new_train_state([self._network(ctx).init(k, observation, action) for k in keys])

    def value(
        self, ctx: AgentContext, params: Any, observation: Observation, action: Array
    ) -> Array:
        outputs = (self._network(ctx).apply(one, observation, action) for one in params)
        return jnp.stack([self._mean(ctx, output) for output in outputs]).min(0)

    def update(
        self,
        ctx: AgentContext,
        critic: TrainState,
        batch: Batch,
        next_action: Array,
        bonus: Any = 0.0,
    ) -> tuple[TrainState, Metrics]:
        """`bonus` is added to the next state's value."""
        network = self._network(ctx)
        outputs = [network.apply(one, batch.next_observation, next_action) for one in critic.target]
        lowest = outputs[0]
        for other in outputs[1:]:
            lower = self._mean(ctx, other) < self._mean(ctx, lowest)
            lowest = jnp.where(lower[:, None], other, lowest)
        target = self._target(ctx, lowest, batch.reward + batch.discount * bonus, batch.discount)

        def loss(params: Any) -> tuple[Array, Metrics]:
            outputs = [network.apply(one, batch.observation, batch.action) for one in params]
            total: Any = sum(core.average(batch, self._error(x, target)) for x in outputs)
            means = (core.average(batch, self._mean(ctx, output)) for output in outputs)
            values = {f"q{i + 1}": mean for i, mean in enumerate(means)}
            return total, {"critic_loss": total / self.copies, **values}

        return core.descend(ctx, critic, loss)

    def _network(self, ctx: AgentContext) -> Any:
        return Critic(ctx.settings.critic_layers, 1)

    def _mean(self, ctx: AgentContext, output: Array) -> Array:
        # In units of a tenth of the range, so that small weights reach every return.
        low, high = ctx.return_range
        return (low + high) / 2 + (high - low) / 10 * output[..., 0]

    def _target(self, ctx: AgentContext, output: Array, reward: Array, discount: Array) -> Array:
        low, high = ctx.return_range
        target = jnp.clip(reward + discount * self._mean(ctx, output), low, high)
        return (target - (low + high) / 2) * 10 / (high - low)

    def _error(self, output: Array, target: Array) -> Any:
        return jnp.square(output[..., 0] - target)


class Categorical(Scalar):
    """The same, with a probability for each of a row of feasible returns."""

    def _network(self, ctx: AgentContext) -> Any:
        return Critic(ctx.settings.critic_layers, ctx.settings.atoms)

    def _atoms(self, ctx: AgentContext) -> Array:
        return jnp.linspace(*ctx.return_range, ctx.settings.atoms)

    def _mean(self, ctx: AgentContext, output: Array) -> Array:
        return (jax.nn.softmax(output) * self._atoms(ctx)).sum(-1)

    def _target(self, ctx: AgentContext, output: Array, reward: Array, discount: Array) -> Array:
        atoms = self._atoms(ctx)
        return project(atoms, reward[:, None] + discount[:, None] * atoms, jax.nn.softmax(output))

    def _error(self, output: Array, target: Array) -> Any:
        return -(target * jax.nn.log_softmax(output)).sum(-1)
