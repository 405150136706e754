"""MPO, with separate constraints on the mean and the standard deviation.

Abdolmaleki et al., "Maximum a Posteriori Policy Optimisation", 2018, and "Relative Entropy
Regularized Policy Iteration", 2018.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from mjx_biped.agents import core, critics, gaussian
from mjx_biped.agents.core import AgentContext, Learner, Metrics
from mjx_biped.agents.gaussian import Gaussian
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Batch

CRITIC = critics.Categorical()
LOG_DUAL_RANGE = (-9.0, 12.0)  # a slack constraint's multiplier must stay able to come back

act = gaussian.act


class Duals(NamedTuple):
    temperature: Array
    mean: Array  # one multiplier an action
    std: Array


def init(ctx: AgentContext, observation: Observation, key: Array) -> Learner:
    actor_key, critic_key = jax.random.split(key)
    ones = jnp.ones(ctx.actions)
    duals = Duals(jnp.float32(ctx.settings.temperature), ones, 10 * ones)
    return Learner(
        gaussian.new_actor(ctx, observation, actor_key),
        CRITIC.init(ctx, observation, critic_key),
        core.new_train_state(jax.tree.map(jnp.log, duals)),
    )


def e_step(values: Array, temperature: Array, epsilon: Any) -> tuple[Array, Array]:
    """Weights for `values` of shape (samples, states), and each state's term of the dual."""
    scaled = (values - values.max(0)) / temperature
    log_mean = jax.nn.logsumexp(scaled, axis=0) - jnp.log(len(values))
    return stop_gradient(jax.nn.softmax(scaled, axis=0)), temperature * (epsilon + log_mean)


def m_step(
    ctx: AgentContext,
    batch: Batch,
    new: Gaussian,
    old: Gaussian,
    drawn: Array,
    weights: Array,
    duals: Duals,
) -> tuple[Array, Metrics]:
    """The Lagrangian, which the policy descends and the multipliers ascend."""
    total = jnp.zeros(())
    metrics: Metrics = {}
    for name, moved, multiplier, bound in (
        ("mean", old._replace(mean=new.mean), duals.mean, ctx.settings.epsilon_mean),
        ("spread", new._replace(mean=old.mean), duals.std, ctx.settings.epsilon_spread),
    ):
        kl = core.average(batch, old.kl(moved))
        total -= core.average(batch, (weights * moved.log_density(drawn)).sum(0))
        total += (stop_gradient(multiplier) * kl).sum()
        total += (multiplier * stop_gradient(bound - kl)).sum()
        metrics |= {f"kl_{name}": kl.mean(), f"multiplier_{name}": multiplier.mean()}
    return total, metrics


def update(
    ctx: AgentContext, learner: Learner, batch: Batch, key: Array, actor_too: bool
) -> tuple[Learner, Metrics]:
    assert learner.duals is not None
    pairs = ctx.settings.action_samples // 2 * actor_too
    noise = jax.random.normal(key, (1 + pairs, *batch.action.shape))
    next_action = gaussian.policy(ctx, learner.actor.target, batch.next_observation).sample(
        noise[0]
    )
    critic, metrics = CRITIC.update(ctx, learner.critic, batch, jnp.tanh(next_action))
    if not actor_too:
        return learner._replace(critic=critic), metrics

    old = gaussian.policy(ctx, learner.actor.target, batch.observation)
    # Opposite pairs: the samples' own mean then pulls the policy nowhere.
    drawn = old.sample(jnp.concatenate([noise[1:], -noise[1:]]))
    values = CRITIC.value(ctx, critic.target, batch.observation, jnp.tanh(drawn))
    values -= core.saturation(ctx, drawn)

    def loss(params: Any, log_duals: Duals) -> tuple[Array, Metrics]:
        duals = jax.tree.map(jnp.exp, log_duals)
        weights, dual = e_step(values, duals.temperature, ctx.settings.epsilon)
        new = gaussian.policy(ctx, params, batch.observation)
        total, more = m_step(ctx, batch, new, old, drawn, weights, duals)
        entropy = -core.average(batch, old.squashed_log_density(drawn[0]))
        more |= {"actor_loss": total, "entropy": entropy, "temperature": duals.temperature}
        return total + core.average(batch, dual), more

    gradients, more = jax.grad(loss, (0, 1), has_aux=True)(
        learner.actor.params, learner.duals.params
    )
    duals = core.step(ctx, learner.duals, gradients[1], dual=True)
    bounded = jax.tree.map(lambda x: jnp.clip(x, *LOG_DUAL_RANGE), duals.params)
    actor = core.step(ctx, learner.actor, gradients[0])
    return Learner(actor, critic, duals._replace(params=bounded)), metrics | more
