"""What the robot is asked to do: a tour, one command, or whatever the keys say."""

from collections.abc import Sequence

import numpy as np

from biped_runtime.interface import STANDING_BELOW, Interface
from mjx_biped.errors import UserError
from mjx_biped.settings.scaling import command_units

# Name, unit, and the words for a positive and a negative value.
AXES = (
    ("VX", "m/s", "forward", "back"),
    ("VY", "m/s", "left", "right"),
    ("YAW", "rad/s", "turn left", "turn right"),
)
KEY_STEPS = np.array([0.05, 0.05, 0.2])
TOUR = ((0.25, 0, 0), (0, 0, 0.6), (0, 0.08, 0), (-0.1, 0, 0), (0, 0, 0))


def nearest(interface: Interface, command: Sequence[float] | np.ndarray) -> np.ndarray:
    """Within what training covered. The file's float32 bounds are rounded back to decimals."""
    bounds = np.array([interface.command_low, interface.command_high], float).round(6)
    return np.clip(np.round(command, 6), *bounds)


def checked(interface: Interface, command: Sequence[float]) -> np.ndarray:
    allowed = nearest(interface, command)
    for axis, (name, unit, _, _) in enumerate(AXES):
        if not abs(allowed[axis] - command[axis]) < 1e-5:
            low, high = interface.command_low[axis], interface.command_high[axis]
            span = f"{low:g}" if low == high else f"{low:g} to {high:g}"
            raise UserError(
                f"--command: {name} is {command[axis]:g}, but this policy was trained for "
                f"{span} {unit}"
            )
    return allowed


def tour(interface: Interface, size: float = 1.0) -> list[np.ndarray]:
    """Each kind of movement that the policy knows, once."""
    wishes = np.round(np.array(TOUR) * command_units(size), 2)
    if interface.steering:  # these are directions in the world
        wishes = 0.3 * np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0)])
    distinct = dict.fromkeys(tuple(nearest(interface, command)) for command in wishes)
    return [np.array(command) for command in distinct]


def describe(command: np.ndarray) -> str:
    parts = [
        f"{positive if value > 0 else negative} {abs(value):g} {unit}"
        for value, (_, unit, positive, negative) in zip(command, AXES, strict=True)
        if abs(value) > STANDING_BELOW
    ]
    return ", ".join(parts) or "stand"
