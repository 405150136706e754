"""Finds reward terms by name, and weighs them."""

import inspect
from collections.abc import Callable
from types import ModuleType

import jax.numpy as jnp

from biped_runtime.interface import Array
from mjx_biped import user_code
from mjx_biped.errors import UserError, unknown
from mjx_biped.settings.presets import TASKS
from mjx_biped.settings.task import Term
from mjx_biped.tasks import thesis_terms, walking_terms
from mjx_biped.tasks.gait import Step

TermFunction = Callable[[Step, Array], Array]


def _terms_in(module: ModuleType) -> dict[str, TermFunction]:
    functions = inspect.getmembers(module, inspect.isfunction)
    own = {name: function for name, function in functions if inspect.getmodule(function) is module}
    return {name: function for name, function in own.items() if not name.startswith("_")}


BUILT_IN = _terms_in(thesis_terms) | _terms_in(walking_terms)


def find(name: str, file: str | None) -> TermFunction:
    if file is None:
        if name not in BUILT_IN:
            raise unknown("reward term", name, BUILT_IN)
        return BUILT_IN[name]
    function = getattr(user_code.load(file, name), name)

    def checked(step: Step, sharpness: Array) -> Array:
        try:
            return jnp.asarray(function(step, sharpness), jnp.float32).reshape(())
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            raise UserError(f"{file}: '{name}' must return one number; {cause}") from error

    return checked


def weigh(
    functions: dict[str, TermFunction], terms: dict[str, Term], step: Step, progress: Array = 1.0
) -> dict[str, Array]:
    """Each term's pay for one step."""
    eased = jnp.maximum(0, 1 - 2 * progress)
    return {
        name: term.weight * functions[name](step, term.sharpness * term.ease_in**eased)
        for name, term in terms.items()
    }


def published(task: str) -> dict[str, Term]:
    """The reward that a task is scored by, whatever training used; empty if it has none."""
    return {name: Term(**term) for name, term in (TASKS[task].published_reward or {}).items()}


def total(terms: dict[str, Term], step: Step) -> Array:
    return sum(weigh(BUILT_IN, terms, step).values())


def ceiling(terms: dict[str, Term], dt_s: float) -> Array:
    """The most that a step can pay in the long run."""
    peaks = {"foot_contact": dt_s, "fall": 0.0}  # every other term's is 1
    return sum(jnp.maximum(term.weight, 0) * peaks.get(name, 1.0) for name, term in terms.items())
