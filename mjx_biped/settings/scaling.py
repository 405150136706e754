"""Fits figures that suit the stock robot to a robot of another size.

Walkers move alike at equal Froude numbers: lengths go with the leg's length, and times and speeds
with its square root.
"""

from typing import Any

from mjx_biped.settings.base import Table, merge, nest

LENGTH, TIME, SPEED, RATE = 1.0, 0.5, 0.5, -0.5  # powers of the size
POWERS = {
    "actions.gait_period_s": 0.2,  # at its Froude period, a large robot falls between steps
    "commands.forward_m_s": SPEED,
    "commands.sideways_m_s": SPEED,
    "commands.turn_rad_s": RATE,
    "commands.change_hz": RATE,
    "env.episode_steps": TIME,
    "pushes.push_m_s": SPEED,
    "pushes.push_hz": RATE,
    "randomization.com_shift_m": LENGTH,
    "terrain.bump_m": LENGTH,
    "terrain.step_m": LENGTH,
    "terrain.promotion_m_s": SPEED,
    "agent.n_step": TIME,
}


def command_units(size: float) -> tuple[float, float, float]:
    """Factors on the forward, sideways and turning parts of a command."""
    return size**SPEED, size**SPEED, size**RATE


def scaled(table: Table, size: float) -> Table:
    """`table` is a whole config."""
    changes = {"agent.gamma": round(table["agent"]["gamma"] ** size**RATE, 4)}
    for name, power in POWERS.items():
        section, key = name.split(".")
        changes[name] = _times(table[section][key], size**power)
    return merge(table, nest(changes))


def _times(value: Any, factor: float) -> Any:
    if isinstance(value, list):
        return [_times(x, factor) for x in value]
    return round(value * factor) if isinstance(value, int) else float(f"{value * factor:.3g}")
