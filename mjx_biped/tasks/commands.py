"""What a robot is asked to do."""

import math

import jax.numpy as jnp
import numpy as np

from biped_runtime.interface import Array, Interface
from mjx_biped.settings.task import Commands
from mjx_biped.tasks.actions import command_bounds

UNIFORM_SIZES = {"stand": 1, "zero": 3, "command": 3}


def draw(commands: Commands, steered: bool, uniform: dict[str, Array]) -> Array:
    low, high = map(jnp.array, command_bounds(commands))
    kept = (uniform["zero"] >= commands.zero_share) & (uniform["stand"] >= commands.standing_share)
    # Some land on the ends of the range, which are the hardest and what a held key gives.
    command = kept * (low + (high - low) * jnp.clip(1.2 * uniform["command"] - 0.1, 0, 1))
    if not steered:
        return command
    heading = jnp.radians(commands.heading_deg) * (2 * uniform["command"][1] - 1)
    return command[0] * jnp.stack([jnp.cos(heading), jnp.sin(heading), 0])


def steered(interface: Interface, commands: Commands) -> Interface:
    """With steering, the interface takes velocities in the world, within the box around them."""
    if not commands.steering_hz:
        return interface
    slowest, fastest = interface.command_low[0], interface.command_high[0]
    heading = math.radians(commands.heading_deg)
    sideways = fastest * math.sin(min(heading, math.pi / 2))
    least = min(slowest * math.cos(heading), fastest * math.cos(heading))
    return interface._replace(
        command_low=np.array([least, -sideways, 0], np.float32),
        command_high=np.array([fastest, sideways, 0], np.float32),
        steering=(commands.steering_hz, commands.turn_rad_s[1]),
    )
