"""What all algorithms share: their state, their signature, and one step of descent."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mjx_biped import user_code
from mjx_biped.agents.networks import Actor
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Batch
from mjx_biped.pytrees import trace_settings
from mjx_biped.settings.learning import AgentSettings

trace_settings(
    AgentSettings,
    ("actor_layers", "encoder_width", "critic_layers", "atoms", "n_step", "action_samples"),
)
Metrics = dict[str, Array]


class TrainState(NamedTuple):
    params: Any
    target: Any
    optimizer: Any


class Learner(NamedTuple):
    actor: TrainState
    critic: TrainState
    duals: TrainState | None = None  # logarithms of temperatures and multipliers


class AgentContext(NamedTuple):
    """The settings, and where training stands."""

    settings: AgentSettings
    actions: int
    lowest_reward: Any
    highest_reward: Any
    progress: Any = 0.0  # from 0 to 1
    learning: Any = True  # false while replay warms up
    network: str = "mlp"

    def actor(self, stochastic: bool = False) -> Any:
        sizes = self.settings
        return Actor(
            sizes.actor_layers, self.actions, stochastic, self.network, sizes.encoder_width
        )

    @property
    def return_range(self) -> tuple[Array, Array]:
        horizon = 1 / (1 - self.settings.gamma)
        return self.lowest_reward * horizon, self.highest_reward * horizon


class Algorithm(Protocol):
    def init(self, ctx: AgentContext, observation: Observation, key: Array) -> Learner: ...

    def act(
        self, ctx: AgentContext, learner: Learner, observation: Observation, noise: Array
    ) -> Array:
        """An exploring action for each robot, from standard normal `noise`."""

    def update(
        self, ctx: AgentContext, learner: Learner, batch: Batch, key: Array, actor_too: bool
    ) -> tuple[Learner, Metrics]: ...


def algorithm(name: str) -> Algorithm:
    """One of this package's, or the file of that path."""
    if name.endswith(".py"):
        return cast(Algorithm, user_code.load(name, "init", "act", "update"))
    return cast(Algorithm, importlib.import_module(f"mjx_biped.agents.{name}"))


def _adamw(rate: Any, weight_decay: Any) -> optax.GradientTransformation:
    return optax.adamw(rate, b1=0.9, b2=0.95, weight_decay=weight_decay)


def new_train_state(params: Any) -> TrainState:
    return TrainState(params, jax.tree.map(jnp.copy, params), _adamw(0.0, 0.0).init(params))


def step(ctx: AgentContext, state: TrainState, gradients: Any, dual: bool = False) -> TrainState:
    """One AdamW step; the target follows."""
    settings = ctx.settings
    cosine = (1 + jnp.cos(jnp.pi * ctx.progress)) / 2
    share = settings.final_rate_share + (1 - settings.final_rate_share) * cosine
    rate = ctx.learning * (settings.dual_rate if dual else settings.learning_rate * share)
    adamw = _adamw(rate, 0.0 if dual else settings.weight_decay)
    updates, optimizer = adamw.update(gradients, state.optimizer, state.params)
    params = optax.apply_updates(state.params, updates)
    return TrainState(
        params, optax.incremental_update(params, state.target, settings.tau), optimizer
    )


def descend(
    ctx: AgentContext, state: TrainState, loss: Callable[[Any], tuple[Array, Metrics]]
) -> tuple[TrainState, Metrics]:
    gradients, metrics = jax.grad(loss, has_aux=True)(state.params)
    return step(ctx, state, gradients), metrics


def average(batch: Batch, values: Array) -> Array:
    """Over the batch's real transitions, which lie along the first axis."""
    weight = batch.weight.reshape(-1, *[1] * (values.ndim - 1))
    return (weight * values).sum(0) / jnp.maximum(batch.weight.sum(), 1)


def saturation(ctx: AgentContext, pre_tanh: Array) -> Array:
    """Keeps the actor off the flat ends of the tanh, where it would get no gradient."""
    return ctx.settings.saturation_penalty * jnp.square(pre_tanh).mean(-1)
