"""The actor and the critic. `biped_runtime.network` is the actor's NumPy twin."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from mjx_biped.agents.observation import Observation

CRITIC_FRAMES = 3  # with the whole state in view, it needs only the actions still on their way
ACTION_GAIN = 4  # actions are few and small beside the normalized state; this evens that out
NEAR_ZERO = nn.initializers.normal(1e-3)


def _flat(history: Array) -> Array:
    return history.reshape(*history.shape[:-2], -1)


class Actor(nn.Module):
    """Returns the action before its tanh and, if `stochastic`, a second output for the spread."""

    layers: tuple[int, ...]
    actions: int
    stochastic: bool = False

    @nn.compact
    def __call__(self, observation: Observation) -> Any:
        x = jnp.concatenate([_flat(observation.history), observation.context], axis=-1)
        for i, width in enumerate(self.layers):
            x = nn.relu(nn.Dense(width, name=f"hidden_{i}")(x))
        mean = nn.Dense(self.actions, kernel_init=NEAR_ZERO, name="mean")(x)
        if self.stochastic:
            return mean, nn.Dense(self.actions, kernel_init=NEAR_ZERO, name="spread")(x)
        return mean


class Critic(nn.Module):
    """`action` may have extra leading axes, to value many actions in each state."""

    layers: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, observation: Observation, action: Array) -> Array:
        history, context, privileged = observation
        state = jnp.concatenate([_flat(history[:, -CRITIC_FRAMES:]), context, privileged], axis=-1)
        # Two products, so that the state's is shared by all actions and left out of dQ/da.
        x = nn.Dense(self.layers[0])(state) + nn.Dense(self.layers[0], use_bias=False)(
            ACTION_GAIN * action
        )
        for width in self.layers[1:]:
            x = nn.Dense(width)(nn.relu(nn.RMSNorm(use_scale=False)(x)))
        x = nn.relu(nn.RMSNorm(use_scale=False)(x))
        return nn.Dense(self.outputs, kernel_init=NEAR_ZERO)(x)


def actor_layers(params: Any) -> tuple[tuple[Array, Array], ...]:
    """(weights, biases) from the input to the mean."""
    layers = params["params"]
    names = [f"hidden_{i}" for i in range(sum(name.startswith("hidden") for name in layers))]
    return tuple((layers[name]["kernel"], layers[name]["bias"]) for name in [*names, "mean"])
