"""Compiled loops, shared among trials, and the same loop under `vmap` for several seeds."""

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_biped.agents.replay import Replay
from mjx_biped.settings.config import Config
from mjx_biped.tasks.actions import command_bounds
from mjx_biped.training.loop import Loop
from mjx_biped.training.run import Run

MOST_LOOPS = 8
_NOT_COMPILED_IN: dict[str, Any] = {
    **dict.fromkeys(["seed", "steps", "minutes", "wandb", "init_from"], True),
    **dict.fromkeys(["agent", "reward", "pushes", "commands", "randomization"], True),
    "loop": {"validations", "checkpoint_s", "keep_checkpoints"},
}


def signature(config: Config) -> tuple[object, ...]:
    """Equal for fitted configs that one `Loop` can serve."""
    commands = config.commands
    return (
        config.model_dump_json(exclude=_NOT_COMPILED_IN),
        jax.tree.structure((config.agent, config.reward, config.pushes, commands)),
        config.randomization.delay_s[1],  # the length of the servos' pipeline
        # These reach the policy's interface.
        repr(command_bounds(commands)),
        (commands.steering_hz, commands.heading_deg),
        bool(commands.standing_share or commands.zero_share),
    )


class Loops:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._kept: collections.OrderedDict[object, Loop] = collections.OrderedDict()

    def get(self, config: Config) -> Loop:
        key = signature(config)
        if key not in self._kept:
            self._kept[key] = Loop(config, self._threads)
        self._kept.move_to_end(key)
        if len(self._kept) > MOST_LOOPS:
            self._kept.popitem(last=False)
        return self._kept[key]


class Program:
    """Advances runs that differ only in the seed, and leaves each one's state in its `carry`."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs, self._knobs, loop = runs, runs[0].knobs, runs[0].loop
        for run in runs:
            run.prepare()
            if len(runs) == 1:
                self._advance: Callable[..., Any] = loop.advance
                self._state = run.carry, run.replay
            rows = jax.eval_shape(lambda x: x, run.replay.rows)
            del run.replay
        if len(runs) > 1:
            self._advance = _for_all_seeds(loop)
            empty = jax.tree.map(lambda x: jnp.zeros((len(runs), *x.shape), x.dtype), rows)
            self._state = _stack([run.carry for run in runs]), Replay(empty, jnp.int32(0))

    def advance(self, span: np.ndarray, pace: np.ndarray) -> list[dict[str, Any]]:
        """Each run's totals."""
        carry, replay, totals = self._advance(self._knobs, *self._state, span, pace)
        self._state, count = (carry, replay), len(self._runs)
        each = [(carry, totals)] if count == 1 else _unstack((carry, totals), count)
        for run, (carry, _) in zip(self._runs, each, strict=True):
            run.carry = carry
        return jax.device_get([totals for _, totals in each])


@functools.lru_cache(MOST_LOOPS)
def _for_all_seeds(loop: Loop) -> Callable[..., Any]:
    # With one count for all, a row is still written in place rather than scattered.
    replay = Replay._make([0, None])
    mapped = jax.vmap(loop.advance, (None, 0, replay, None, None), (0, replay, 0))
    return jax.jit(mapped, donate_argnums=(1, 2))


@jax.jit
def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@functools.partial(jax.jit, static_argnums=1)
def _unstack(tree: Any, count: int) -> list[Any]:
    return [jax.tree.map(lambda x, i=i: x[i], tree) for i in range(count)]
