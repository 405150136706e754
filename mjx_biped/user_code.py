"""Runs a user's Python file: a reward term, or an algorithm."""

import runpy
from types import SimpleNamespace

from mjx_biped.errors import UserError


def load(file: str, *functions: str) -> SimpleNamespace:
    try:
        found = runpy.run_path(file)
    except Exception as error:
        raise UserError(f"{file}: {type(error).__name__}: {error}") from error
    for name in functions:
        if not callable(found.get(name)):
            raise UserError(f"{file}: no function named '{name}'")
    return SimpleNamespace(**found)
