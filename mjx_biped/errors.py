"""Errors that are the user's to fix."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Shown as one line, without a traceback."""


class TooLargeError(UserError):
    """The settings do not fit the device's memory."""


class HaltError(UserError):
    """A service that a run needs has failed. That is no fault of its settings."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a misspelt name, with the nearest real one."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    return UserError(f"unknown {kind} '{name}'{hint}")
