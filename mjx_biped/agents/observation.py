"""An observation, its mirror image, and its running normalization."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

VARIANCE_FLOOR = 1e-5


class Observation(NamedTuple):
    """Also holds one value for each entry of an observation, such as its mean."""

    history: Any  # (frames, frame size), oldest first
    context: Any
    privileged: Any  # for the critic alone


class RunningStatistics(NamedTuple):
    """Of the newest frame, the context and the privileged part."""

    batches: Array
    mean: Observation
    variance: Observation


def reflect(x: Array, mirror: Any) -> Array:
    order, signs = mirror
    return x[..., order] * signs


def no_statistics(sample: Observation) -> RunningStatistics:
    zeros = Observation(*(jnp.zeros(x.shape[-1]) for x in sample))
    return RunningStatistics(jnp.zeros(()), zeros, jax.tree.map(jnp.ones_like, zeros))


def update_statistics(
    statistics: RunningStatistics, batch: Observation, mirrors: Observation | None
) -> RunningStatistics:
    """With `mirrors`, each observation also counts as its mirror image."""
    batch = batch._replace(history=batch.history[:, -1])
    share = 1 / (statistics.batches + 1)
    means, variances = [], []
    for i, x in enumerate(batch):
        offset = x - statistics.mean[i]
        shift, square = offset.mean(0), jnp.square(offset).mean(0)
        if mirrors is not None:
            shift = (shift + reflect(shift, mirrors[i])) / 2
            square = (square + jnp.abs(reflect(square, mirrors[i]))) / 2
        means.append(statistics.mean[i] + share * shift)
        variance = (1 - share) * statistics.variance[i] + share * square - jnp.square(share * shift)
        variances.append(jnp.maximum(variance, 0))
    return RunningStatistics(statistics.batches + 1, Observation(*means), Observation(*variances))


def scales(statistics: RunningStatistics, observation_mask: Observation) -> Observation:
    return jax.tree.map(
        lambda x, r: r * jax.lax.rsqrt(x + VARIANCE_FLOOR), statistics.variance, observation_mask
    )


def normalize(observation: Observation, mean: Observation, scale: Observation) -> Observation:
    return jax.tree.map(lambda x, m, s: (x - m) * s, observation, mean, scale)
