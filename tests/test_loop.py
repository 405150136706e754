import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import config

from biped_runtime import Policy
from biped_runtime import interface as io
from mjx_biped.agents import observation
from mjx_biped.agents.observation import Observation
from mjx_biped.sim.plant import readings
from mjx_biped.tasks.observations import relevance
from mjx_biped.training import schedule
from mjx_biped.training.loop import Loop

PACE = np.float32([0, 0.001])


def advance(loop, knobs, carry, memory, iterations):
    return loop.advance(knobs, carry, memory, np.int32([0, iterations]), PACE)


@pytest.mark.parametrize(
    ("algo", "task", "network"),
    [
        ("d4pg", "walk", "mlp"),
        ("ddpg", "flat", "cnn"),
        ("sac", "commands", "lstm"),
        ("mpo", "rough", "cnn"),
    ],
)
def test_the_exported_policy_matches_flax_over_whole_episodes(algo, task, network, tmp_path):
    settings = config(
        {"algo": algo, "task": task, "network": network, "agent.actor_layers": [32, 32]}
    )
    loop = Loop(settings)
    knobs, env = loop.knobs(settings), loop.env
    carry, _, metrics = advance(loop, knobs, *loop.init(knobs, 0), 300)
    assert np.isfinite(list(metrics.values())).all()
    loop.policy(settings, carry).save(tmp_path / "policy.npz")
    policy = Policy.load(tmp_path / "policy.npz")
    scale = observation.scales(carry.moments, Observation(*relevance(env.interface)))

    def step(state, key):
        seen = Observation(state.memory.history, state.context, env.privileged(knobs.world, state))
        seen = observation.normalize(seen, carry.moments.mean, scale)
        action = loop.algorithm.act(loop.now(knobs), carry.learner, seen, jnp.zeros((8, 12)))
        targets = io.act(jnp, env.interface, state.memory, action)[1]
        given = readings(state.body) | {"command": state.command}
        return env.step(knobs.world, state, action, key)[0], (state.age, given, action, targets)

    keys = jax.random.split(jax.random.PRNGKey(1), settings.env.episode_steps + 20)
    episodes = jax.jit(lambda: jax.lax.scan(step, env.reset(knobs.world, keys[0]), keys)[1])
    ages, given, actions, targets = jax.device_get(episodes())
    assert actions.std() > 0.01
    for robot in range(3):
        assert (ages[:, robot] == 0).sum() > 1
        for t, age in enumerate(ages[:, robot]):
            if age == 0:
                policy.reset()
            found = policy.step({name: x[t, robot] for name, x in given.items()})
            assert np.abs(found - targets[t, robot]).max() < 1e-5


def test_new_rates_weights_and_robots_need_no_compilation_and_nan_stays_out_of_replay():
    loop = Loop(config())
    changed = {"agent.gamma": 0.9, "reward.alive.weight": 2, "robot.mass_kg": 2, "seed": 4}
    for settings in (config(), config(changed)):
        knobs = loop.knobs(settings)
        carry, memory = loop.init(knobs, settings.seed)
        carry, memory, _ = advance(loop, knobs, carry, memory, 30)
        body = carry.env.body._replace(pipeline=carry.env.body.pipeline.at[2].set(np.nan))
        carry = carry._replace(env=carry.env._replace(body=body, ended=carry.env.ended & False))
        carry, memory, metrics = advance(loop, knobs, carry, memory, 30)
        assert metrics["broken"] == 1
        assert all(np.isfinite(x).all() for x in jax.tree.leaves((carry, memory)))
        alive = metrics["reward/alive"] / metrics["valid"]
        assert alive == pytest.approx(settings.reward["alive"].weight, rel=1e-4)
    assert loop.advance._cache_size() == 1


def test_the_mjx_loop_never_calls_the_host():
    settings = config({"backend": "mjx"})
    loop = Loop(settings)
    knobs = loop.knobs(settings)
    state = loop.init.eval_shape(knobs, 0)
    program = loop.advance.lower(knobs, *state, np.int32([0, 1]), PACE).as_text()
    assert "stablehlo.while" in program
    assert "callback" not in program


def test_a_budget_in_minutes_ends_on_time_even_when_the_machine_slows(monkeypatch):
    clock = [10.0]
    monkeypatch.setattr(schedule.time, "time", lambda: clock[0])
    plan = schedule.Schedule(config({"minutes": 1}), 8, began=0)
    plan.reserve_s, seen = 5, []
    while plan.progress < 1:
        span, _ = plan.plan(until=1)
        seconds = (span[1] - span[0]) * (0.01 if clock[0] < 30 else 0.03)
        clock[0] += seconds
        plan.done(seconds)
        seen.append((clock[0], plan.progress))
    times, progress = np.transpose(seen)
    assert np.allclose(progress, (times - 10) / 45, atol=0.03)
    assert times[-1] == pytest.approx(55, abs=0.1)
