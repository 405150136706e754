"""The state of one seed, or of several under `vmap`, and the compiled loop that advances it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_biped.agents.replay import Replay, empty
from mjx_biped.training.loop import Hyperparameters, Loop, TrainingState

_empty = jax.jit(empty, static_argnums=(1, 2))


class Program:
    """`states` has each seed's, until the next `advance`. Several seeds start with empty replay."""

    def __init__(
        self,
        loop: Loop,
        hyper: Hyperparameters,
        states: Sequence[TrainingState],
        replay: Replay | None,
    ) -> None:
        self.states, self._hyper = states, hyper
        if len(states) == 1:
            self._advance: Callable[..., Any] = loop.advance
            self._state, self.replay = states[0], replay or _empty(states[0].row, loop.slots)
        else:
            self._advance = _for_all_seeds(loop)
            self._state = _stack(states)
            self.replay = _empty(states[0].row, loop.slots, (len(states),))

    def advance(self, span: np.ndarray, pace: np.ndarray) -> list[dict[str, Any]]:
        """Each seed's totals."""
        self._state, self.replay, totals = self._advance(
            self._hyper, self._state, self.replay, span, pace
        )
        both, count = (self._state, totals), len(self.states)
        self.states, each = zip(*([both] if count == 1 else _unstack(both, count)), strict=True)
        return jax.device_get(list(each))


@functools.lru_cache(8)
def _for_all_seeds(loop: Loop) -> Callable[..., Any]:
    # With one count for all, a row is still written in place rather than scattered.
    replay: Any = Replay(rows=0, added=None)  # type: ignore[arg-type]
    mapped = jax.vmap(loop.advance, (None, 0, replay, None, None), (0, replay, 0))
    return jax.jit(mapped, donate_argnums=(1, 2))


@jax.jit
def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@functools.partial(jax.jit, static_argnums=1)
def _unstack(tree: Any, count: int) -> list[Any]:
    return [jax.tree.map(lambda x, i=i: x[i], tree) for i in range(count)]
