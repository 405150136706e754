"""The one loop: act, step, store, update. It is pure, and compiles once."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from biped_runtime import Policy
from biped_runtime.network import Network
from mjx_biped.agents import core, networks, observation, replay
from mjx_biped.agents.core import Learner, Metrics, Now
from mjx_biped.agents.observation import Moments, Observation
from mjx_biped.agents.replay import Replay, Row
from mjx_biped.settings.config import Config
from mjx_biped.settings.learning import Agent
from mjx_biped.tasks import observations
from mjx_biped.tasks.env import Env, Result, State, World


class Knobs(NamedTuple):
    """Every setting that can change without a recompilation."""

    agent: Agent
    world: World


class Carry(NamedTuple):
    """All that training remembers, apart from replay."""

    env: State
    learner: Learner
    moments: Moments
    noise: Array
    row: Row  # from the last step, to be stored by the next
    key: Array
    learn_from: Array  # rows that replay needs before updates count


class Loop:
    """`config` must be fitted to the hardware. Only its shapes are compiled in."""

    def __init__(self, config: Config, threads: int = 1) -> None:
        sizes = config.loop
        assert sizes.num_envs and sizes.batch_size and sizes.replay_size and sizes.actor_updates
        self.robots, self.slots = sizes.num_envs, sizes.replay_size // sizes.num_envs
        self._sizes, self._batch_size = sizes, sizes.batch_size
        self._actor_updates = sizes.actor_updates
        self._network = config.network
        self.algorithm = core.algorithm(config.algo)
        self.env = Env(config, self.robots, config.backend, threads)
        self._relevance = Observation(*observations.relevance(self.env.interface))
        self.init = jax.jit(self._init)
        self.advance = jax.jit(self._advance, donate_argnums=(1, 2))

    def knobs(self, config: Config) -> Knobs:
        knobs = Knobs(config.agent, self.env.world(config))
        return jax.tree.map(lambda x: jax.device_put(np.asarray(x)), knobs)

    def policy(self, config: Config, carry: Carry) -> Policy:
        joints = self.env.anatomy.joints
        about = {
            "task": config.task,
            "control_hz": config.env.control_hz,
            "joint_names": [joint.name for joint in joints],
            "joints": [joint._asdict() for joint in joints],
            "robot": config.robot.table(),
            "training": {"algo": config.algo, "seed": config.seed},
            "verdict": None,
        }
        mean, scale = carry.moments.mean, observation.scales(carry.moments, self._relevance)
        inputs = mean.history, scale.history, mean.context, scale.context
        layers = networks.actor_layers(carry.learner.actor.params)
        *front, encoder = jax.tree.map(np.array, (*inputs, *layers))
        return Policy(about, self.env.interface, Network._make([*front, config.network, encoder]))

    def _init(self, knobs: Knobs, seed: Array) -> tuple[Carry, Replay]:
        env_key, learner_key, key = jax.random.split(jax.random.PRNGKey(seed), 3)
        state = self.env.reset(knobs.world, env_key)
        seen = self._observe(knobs, state)
        zeros, no = jnp.zeros(self.robots), jnp.zeros(self.robots, bool)
        action = jnp.zeros_like(state.memory.action)
        row = self._row(state, seen, action, Result(zeros, no, no, no, {}))
        learner = self.algorithm.init(self.now(knobs), seen, learner_key)
        moments, warmup = observation.no_moments(seen), jnp.int32(self._sizes.warmup_steps)
        return Carry(state, learner, moments, action, row, key, warmup), replay.empty(
            row, self.slots
        )

    def _advance(
        self, knobs: Knobs, carry: Carry, memory: Replay, span: Array, pace: Array
    ) -> tuple[Carry, Replay, Metrics]:
        """Runs iterations `span[0]` up to `span[1]`, and sums their metrics.

        Progress at iteration i is `pace[0] + i * pace[1]`.
        """
        iterate = jax.jit(self._iterate)  # traced once, for its shapes and for the loop

        def body(i: Array, loop: tuple[Carry, Replay, Metrics]) -> tuple[Carry, Replay, Metrics]:
            progress = jnp.minimum(pace[0] + i * pace[1], 1)
            carry, memory, metrics = iterate(knobs, loop[0], loop[1], progress)
            return carry, memory, jax.tree.map(jnp.add, loop[2], metrics)

        shapes = iterate.eval_shape(knobs, carry, memory, pace[0])[2]
        totals = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        return jax.lax.fori_loop(span[0], span[1], body, (carry, memory, totals))

    def _iterate(
        self, knobs: Knobs, carry: Carry, memory: Replay, progress: Array
    ) -> tuple[Carry, Replay, Metrics]:
        key, noise_key, start_key, finish_key, learn_key = jax.random.split(carry.key, 5)
        # Stored before anything is sampled, so that XLA writes in place.
        memory = replay.add(memory, carry.row)
        now = self.now(knobs)._replace(progress=progress, learning=memory.added > carry.learn_from)

        seen, mirrors = self._observe(knobs, carry.env), self._mirrors(carry.env)
        moments = observation.add_to_moments(carry.moments, seen, mirrors)
        scale = observation.scales(moments, self._relevance)
        normalize = partial(observation.normalize, mean=moments.mean, scale=scale)
        kept = knobs.agent.noise_correlation
        white = jax.random.normal(noise_key, carry.noise.shape)
        noise = kept * carry.noise + jnp.sqrt(1 - kept * kept) * white
        action = self.algorithm.act(now, carry.learner, normalize(seen), noise)

        # The update depends on `started`, and `finish` on the update: so the two overlap.
        pending, started = self.env.start(knobs.world, carry.env, action, start_key)
        learn_key += started.astype(learn_key.dtype)
        learner, learned = self._learn(now, carry.learner, memory, mirrors, normalize, learn_key)
        after = jnp.float32(sum(x.ravel()[0] for x in jax.tree.leaves(learner.actor.params)))
        state, result = self.env.finish(knobs.world, pending, after, finish_key, progress)

        row = self._row(carry.env, seen, action, result)
        counts = {
            "valid": result.valid,
            "falls": result.fell,
            "broken": result.broken,
            "episodes": state.ended,
            "length": state.ended * state.age,
            "score": state.ended * state.score,
            **({"terrain/level": state.level * result.valid} if self.env.levels else {}),
            **{f"reward/{name}": pay for name, pay in result.terms.items()},
        }
        metrics = {name: jnp.float32(x).sum() for name, x in counts.items()}
        metrics |= {f"learner/{name}": x for name, x in learned.items()}
        return Carry(state, learner, moments, noise, row, key, carry.learn_from), memory, metrics

    def _learn(
        self,
        now: Now,
        learner: Learner,
        memory: Replay,
        mirrors: Observation | None,
        normalize: Any,
        key: Array,
    ) -> tuple[Learner, Metrics]:
        agent, ratio = now.settings, self._sizes.critic_ratio
        history = self.env.interface.history

        def update(learner: Learner, keys: Array, actor_too: bool) -> tuple[Learner, Metrics]:
            size = self._batch_size
            batch = replay.sample(memory, keys[0], size, agent.n_step, history, agent.gamma)
            if mirrors is not None:
                joints = observations.joint_mirror(self.env.anatomy)
                batch = replay.mirror_half(batch, mirrors, joints)
            batch = batch._replace(
                observation=normalize(batch.observation),
                next_observation=normalize(batch.next_observation),
            )
            return self.algorithm.update(now, learner, batch, keys[1], actor_too)

        def round_of_updates(learner: Learner, keys: Array) -> tuple[Learner, Metrics]:
            if ratio > 1:
                learner, _ = jax.lax.scan(partial(update, actor_too=False), learner, keys[1:])
            return update(learner, keys[0], actor_too=True)

        keys = jax.random.split(key, (self._actor_updates, ratio, 2))
        learner, metrics = jax.lax.scan(round_of_updates, learner, keys)
        return learner, jax.tree.map(jnp.mean, metrics)

    def now(self, knobs: Knobs) -> Now:
        actions, rewards = len(self.env.anatomy.joints), self.env.reward_range(knobs.world)
        return Now(knobs.agent, actions, *rewards, network=self._network)

    def _observe(self, knobs: Knobs, state: State) -> Observation:
        privileged = self.env.privileged(knobs.world, state)
        return Observation(state.memory.history, state.context, privileged)

    def _mirrors(self, state: State) -> Observation | None:
        if not self._sizes.mirror:
            return None
        frame = observations.frame_mirror(self.env.anatomy, self.env.interface)
        context = observations.context_mirror(self.env.anatomy, self.env.interface)
        return Observation(frame, context, self.env.privileged_mirror(state))

    @staticmethod
    def _row(state: State, seen: Observation, action: Array, result: Result) -> Row:
        observed = seen.history[:, -1], seen.context, seen.privileged, state.age
        return Row(*observed, action, result.reward, result.fell, result.valid)
