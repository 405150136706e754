import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from mjx_biped.agents import core, critics, gaussian, mpo
from mjx_biped.agents.gaussian import Gaussian
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Batch
from mjx_biped.settings.learning import AgentSettings


def test_projection_matches_the_papers_loop():
    rng = np.random.default_rng(0)
    atoms = np.linspace(-2, 8, 11)
    returns = np.concatenate([rng.uniform(-4, 10, (20, 11)), atoms[None]])
    probabilities = rng.dirichlet(np.ones(11), len(returns))
    expected = np.zeros_like(returns)
    for (i, j), value in np.ndenumerate(np.clip(returns, -2, 8)):
        expected[i] += probabilities[i, j] * np.maximum(0, 1 - np.abs(value - atoms))
    projected = critics.project(*map(jnp.float32, (atoms, returns, probabilities)))
    assert np.allclose(projected, expected, atol=1e-5)


def test_squashed_density_is_scipys_by_a_change_of_variables():
    rng = np.random.default_rng(0)
    mean, log_std, x = rng.normal(size=(3, 50, 4)) * [[[1]], [[0.5]], [[1.5]]]
    step = 1e-6
    slope = (np.tanh(x + step) - np.tanh(x - step)) / (2 * step)
    expected = (stats.norm.logpdf(x, mean, np.exp(log_std)) - np.log(slope)).sum(-1)
    found = Gaussian(jnp.float32(mean), jnp.float32(log_std)).squashed_log_density(x)
    assert np.allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert np.isfinite(Gaussian(jnp.zeros(1), jnp.zeros(1)).squashed_log_density(jnp.array([50.0])))


def test_kl_matches_quadrature():
    p, q = stats.norm(0.3, 0.5), stats.norm(-0.2, 0.8)
    expected = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -8, 8)[0]
    found = Gaussian(0.3, np.log(0.5)).kl(Gaussian(-0.2, np.log(0.8)))
    assert found == pytest.approx(expected, rel=1e-5)


def test_the_e_steps_dual_is_least_where_scipy_finds_the_kl_bound_met():
    values = np.random.default_rng(0).normal(20, 0.3, (16, 40))

    def excess_kl(temperature):
        weights = special.softmax(values / temperature, axis=0)
        return stats.entropy(weights, np.ones_like(weights)).mean() - 0.1

    def dual(temperature):
        return mpo.e_step(jnp.float32(values), temperature, 0.1)[1].mean()

    solution = optimize.brentq(excess_kl, 0.01, 10)
    assert optimize.brentq(jax.grad(dual), 0.01, 10) == pytest.approx(solution, rel=1e-3)
    weights = mpo.e_step(jnp.float32(values), solution, 0.1)[0]
    assert np.allclose(weights, special.softmax(values / solution, axis=0), atol=1e-5)


def test_the_m_steps_gradients_match_finite_differences_of_its_lagrangian():
    rng = np.random.default_rng(0)
    settings = AgentSettings()
    old_mean, old_log, mean, log = rng.normal(0, 0.3, (4, 5, 2))
    drawn, weights = rng.normal(size=(6, 5, 2)), rng.dirichlet(np.ones(6), 5).T
    on_mean, on_spread = np.array([0.5, 2.0]), np.array([3.0, 0.7])

    def lagrangian(flat):
        mean, spread, old = (
            flat[:10].reshape(5, 2),
            np.exp(flat[10:].reshape(5, 2)),
            np.exp(old_log),
        )
        fit = stats.norm.logpdf(drawn, mean, old) + stats.norm.logpdf(drawn, old_mean, spread)
        kl_mean = ((mean - old_mean) ** 2 / (2 * old**2)).mean(0)
        kl_spread = (np.log(spread / old) + old**2 / (2 * spread**2) - 0.5).mean(0)
        total = -(weights * fit.sum(-1)).sum(0).mean() + on_mean @ kl_mean + on_spread @ kl_spread
        return total, kl_mean, kl_spread

    def loss(new, duals):
        ctx, batch = core.AgentContext(settings, 2, 0, 1), Batch(*[None] * 5, jnp.ones(5))
        return mpo.m_step(ctx, batch, new, Gaussian(old_mean, old_log), drawn, weights, duals)[0]

    policy, duals = jax.grad(loss, (0, 1))(Gaussian(mean, log), mpo.Duals(1.0, on_mean, on_spread))
    flat = np.concatenate([mean.ravel(), log.ravel()])
    expected = optimize.approx_fprime(flat, lambda x: lagrangian(x)[0])
    assert np.allclose(np.concatenate([x.ravel() for x in policy]), expected, atol=1e-4)
    assert np.allclose(duals.mean, settings.epsilon_mean - lagrangian(flat)[1], atol=1e-5)
    assert np.allclose(duals.std, settings.epsilon_spread - lagrangian(flat)[2], atol=1e-5)


@pytest.mark.parametrize("name", ["ddpg", "d4pg", "sac", "mpo"])
def test_finds_the_known_optimum_of_a_small_problem(name):
    """The state is drawn afresh each step, and the best action is half of it, paying 1."""
    gamma, steps, size = 0.5, 1200, 64
    settings = AgentSettings(
        actor_layers=(32,),
        critic_layers=(32, 32),
        gamma=gamma,
        saturation_penalty=0,
        target_noise=0,
        noise_start=0.5,
        noise_end=0.3,
        entropy_per_action=-0.5,
        learning_rate=5e-3,
        epsilon_spread=1e-3,
    )
    algorithm, start = core.algorithm(name), core.AgentContext(settings, 1, 0.0, 1.0)

    def seen(x):
        return Observation(x[:, None], x, x)

    def iterate(learner, i):
        ctx, keys = start._replace(progress=i / steps), jax.random.split(jax.random.PRNGKey(i), 3)
        x, next_x = jax.random.uniform(keys[0], (2, size, 1), minval=-1)
        action = algorithm.act(ctx, learner, seen(x), jax.random.normal(keys[1], x.shape))
        reward = jnp.maximum(1 - jnp.square(action - x / 2)[:, 0], 0)
        # Rows without weight hold nonsense, which must not be learned.
        weight = jnp.float32(jnp.arange(size) % 4 > 0)
        reward = jnp.where(weight, reward, action[:, 0] > 0)
        batch = Batch(seen(x), action, reward, jnp.full(size, gamma), seen(next_x), weight)
        return algorithm.update(ctx, learner, batch, keys[2], True)

    x = jnp.linspace(-0.9, 0.9, 7)[:, None]
    learner = algorithm.init(start, seen(x), jax.random.PRNGKey(0))
    learner, metrics = jax.lax.scan(iterate, learner, jnp.arange(steps))
    assert np.allclose(algorithm.act(start, learner, seen(x), 0 * x), x / 2, atol=0.08)
    value = algorithm.CRITIC.value(start, learner.critic.params, seen(x), x / 2)
    assert np.allclose(value, 1 / (1 - gamma), atol=0.1)
    if name == "sac":
        assert metrics["entropy"][-200:].mean() == pytest.approx(-0.5, abs=0.1)
        assert "q2" in metrics
    if name == "mpo":
        assert metrics["kl_spread"][-400:].mean() < 3 * settings.epsilon_spread
        spread = jnp.exp(gaussian.policy(start, learner.actor.params, seen(x)).log_std)
        assert (spread < settings.noise_start).all()


def test_twin_critics_bootstrap_from_the_lower():
    ctx = core.AgentContext(
        AgentSettings(critic_layers=(8,), atoms=11, gamma=0.9, tau=1e-9), 1, 0.0, 1.0
    )
    x, ones, twin = jnp.ones((4, 1)), jnp.ones(4), critics.Categorical(copies=2)
    seen = Observation(x[:, None], x, x)
    critic = twin.init(ctx, seen, jax.random.PRNGKey(0))
    for target, atom in zip(critic.target, (8, 3), strict=True):
        target["params"]["Dense_2"]["bias"] = 30 * jax.nn.one_hot(atom, 11)
    batch = Batch(seen, x, ones, 0.9 * ones, seen, ones)
    _, metrics = jax.lax.scan(lambda c, _: twin.update(ctx, c, batch, x), critic, length=1500)
    assert (metrics["q1"][-1], metrics["q2"][-1]) == pytest.approx([1 + 0.9 * 3] * 2, abs=0.05)
