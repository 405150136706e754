"""Turns key presses into a velocity command."""

import numpy as np

from biped_runtime.interface import Array, Interface

LAPSE_S = 1.0  # a terminal reports no key's release, so a command lives as long as its key repeats
HELP = "Hold w/s: forward/back, a/d: turn, z/c: sidestep. 1-5: speed. Space: stand. q: stop."
_SPEEDS = "12345"  # fifths of the range that the policy was trained on
_MOVES = {"w": (0, 1), "s": (0, -1), "z": (1, 1), "c": (1, -1), "a": (2, 1), "d": (2, -1)}


class Steering:
    def __init__(self, interface: Interface) -> None:
        self._low, self._high = interface.command_low, interface.command_high
        self._speed = 3 / len(_SPEEDS)
        self._furthest = np.zeros(3)
        self._until_s = np.zeros(3)

    def command(self, keys: str, now_s: float) -> Array:
        """(vx, vy, yaw rate), each of which lapses on its own."""
        for key in keys.lower():
            if key in _MOVES:
                axis, sign = _MOVES[key]
                self._furthest[axis] = (self._high if sign > 0 else self._low)[axis]
                self._until_s[axis] = now_s + LAPSE_S
            elif key in _SPEEDS:
                self._speed = int(key) / len(_SPEEDS)
            elif key == " ":
                self._furthest[:] = 0
        return np.where(now_s < self._until_s, self._speed * self._furthest, 0.0)
