"""When each foot is on the floor, for the best policy of each group."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from biped_runtime import Policy, PolicyError
from mjx_biped import run_folder
from mjx_biped.errors import UserError
from mjx_biped.evaluation.judges import TEST_SEED, judge_for
from mjx_biped.evaluation.simulator import robot_of, simulator_for
from mjx_biped.reporting import plots
from mjx_biped.reporting.page import Section
from mjx_biped.reporting.runs import Group
from mjx_biped.settings.scaling import command_units

FORWARD = (0.2, 0, 0)  # or the nearest command that the policy knows
SECONDS = 4


def section(title: str, groups: Sequence[Group]) -> Section:
    notes = ["A bar is a foot on the floor. Each group's best policy starts from standing."]
    chosen = [(group, found) for group in groups if (found := _best(group, notes))]
    if not chosen:
        return Section(title, None, "\n".join(notes[1:]) or "No run has a policy yet.")
    figure, axes = plots.panels(len(chosen), 1, 1.15)
    for ax, (group, (folder, policy)) in zip(axes, chosen, strict=True):
        try:
            outcome = _draw(ax, policy)
        except UserError as error:
            outcome = str(error)
        ax.set_title(textwrap.fill(f"{group.label} ({folder.name}): {outcome}", 130), loc="left")
    axes[-1].set_xlabel("Time (s)")
    return Section(title, figure, "\n".join(notes))


def stances(touching: np.ndarray, dt_s: float) -> list[tuple[float, float]]:
    """The start and the length of each unbroken contact."""
    edges = np.flatnonzero(np.diff(touching, prepend=False, append=False)) * dt_s
    return [(start, end - start) for start, end in edges.reshape(-1, 2)]


def _best(group: Group, notes: list[str]) -> tuple[Path, Policy] | None:
    """By validation, as a run chooses among its own policies."""
    policies = {}
    for run in group.runs:
        if (run.folder / run_folder.POLICY).exists():
            try:
                policies[run.folder] = Policy.load(run.folder / run_folder.POLICY)
            except PolicyError as error:
                notes.append(f"Left out: {error}")

    def merit(item: tuple[Path, Policy]) -> float:
        return item[1].about.get("training", {}).get("merit", -math.inf)

    return max(policies.items(), key=merit, default=None)


def _draw(ax: Axes, policy: Policy) -> str:
    judge = judge_for(policy.about["task"])
    simulator = simulator_for(policy, 1, judge.physics)
    simulator.reset(judge.conditions(policy)[0], TEST_SEED)
    command = np.clip(
        np.multiply(FORWARD, command_units(robot_of(policy).size)),
        policy.interface.command_low,
        policy.interface.command_high,
    )
    frames = simulator.record(policy, command, np.zeros(round(SECONDS / simulator.dt_s)))
    upright = ~frames.fallen[:, 0]
    for foot, colour in enumerate(plots.palette(2)):
        bars = stances(frames.touching[upright, 0, foot], simulator.dt_s)
        ax.broken_barh(bars, (foot - 0.35, 0.7), color=colour, linewidth=0)
    ax.set_yticks([0, 1], ["left", "right"])
    ax.set(xlim=(0, SECONDS), ylim=(1.5, -0.5))
    ax.grid(False, axis="y")
    asked = f"asked for {command[0]:.2f} m/s"
    if not upright.all():
        return f"{asked}, fell after {upright.sum() * simulator.dt_s:.1f} s"
    return f"{asked}, made {frames.velocity[len(upright) // 2 :, 0, 0].mean():.2f} m/s"
