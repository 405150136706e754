"""Lets a section of settings pass through `jit`, so that new values need no new compilation."""

from typing import Any

import jax

from mjx_biped.settings.base import Settings


def trace_settings(section: type[Settings], static: tuple[str, ...] = ()) -> None:
    """Every field that is not `static` becomes a traced value."""
    traced = [name for name in section.model_fields if name not in static]

    def flatten(settings: Settings) -> tuple[list[Any], tuple[Any, ...]]:
        values = vars(settings)
        return [values[name] for name in traced], tuple(values[name] for name in static)

    def unflatten(fixed: tuple[Any, ...], values: Any) -> Settings:
        fields = zip([*static, *traced], [*fixed, *values], strict=True)
        return section.model_construct(**dict(fields))

    jax.tree_util.register_pytree_node(section, flatten, unflatten)
