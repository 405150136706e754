"""How far beyond the walking test's robots a policy stays upright."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from biped_runtime import Policy
from mjx_biped.evaluation import walking_test
from mjx_biped.evaluation.walking_test import RANGES

EPISODES, UPRIGHT = 3, 0.9


class Stress(NamedTuple):
    setting: str
    label: str
    levels: np.ndarray  # from the test's worst case onwards
    describe: Callable[[float], str]


STRESSES = (
    Stress(
        "delay_s",
        "More delay",
        RANGES.delay_s[1] + 0.005 * np.arange(31),
        lambda x: (
            f"{1000 * x:.0f} ms in all, {1000 * (x - RANGES.delay_s[1]):.0f} ms past the test"
        ),
    ),
    Stress(
        "mass_factor",
        "More mass",
        RANGES.mass_factor[1] + 0.05 * np.arange(31),
        lambda x: f"{x - 1:.0%} heavier",
    ),
    Stress(
        "zero_offset_deg",
        "More offset",
        RANGES.zero_offset_deg + 0.5 * np.arange(31),
        lambda x: f"joint zeros off by up to {x:.1f}°",
    ),
    Stress(
        "torque_factor",
        "Less torque",
        RANGES.torque_factor[0] - 0.05 * np.arange(15),
        lambda x: f"{1 - x:.0%} weaker servos",
    ),
    Stress(
        "floor_friction",
        "Less friction",
        RANGES.floor_friction[0] - 0.03 * np.arange(15),
        lambda x: f"a friction of {x:.2f}",
    ),
)


def last_survived(levels: np.ndarray, survives: Callable[[float], bool]) -> float | None:
    """By bisection, so it takes a level that fails to mean that all beyond it do."""
    good, bad = -1, len(levels)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if survives(levels[middle]) else (good, middle)
    return float(levels[good]) if good >= 0 else None


def find(policy: Policy, seed: int) -> list[dict[str, Any]]:
    """Each stress alone, with everything else drawn as in the test."""
    return [_margin(policy, stress, seed) for stress in STRESSES]


def _margin(policy: Policy, stress: Stress, seed: int) -> dict[str, Any]:
    def survives(level: float) -> bool:
        pair = isinstance(getattr(RANGES, stress.setting), tuple)
        ranges = RANGES.model_copy(update={stress.setting: (level, level) if pair else level})
        return bool(walking_test.run(policy, EPISODES, 0, seed, ranges).upright.mean() >= UPRIGHT)

    level = last_survived(stress.levels, survives)
    text = "nothing: it falls at the test's own limit" if level is None else stress.describe(level)
    if level == stress.levels[-1]:
        text += " (the most that was tried)"
    return {"setting": stress.setting, "label": stress.label, "level": level, "text": text}
