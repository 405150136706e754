"""Prints a verdict."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from biped_runtime.header import Verdict
from mjx_biped.evaluation import gait_figures, walking_test
from mjx_biped.evaluation.limits import Limit


def _table(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)


def print_limits(console: Console, limits: tuple[Limit, ...], verdict: Verdict) -> None:
    table = _table(verdict["test"].capitalize(), "Measured", "To pass", "", "Excellent", "")
    measures = verdict["measures"]
    for limit in (limit.scaled(verdict["size"]) for limit in limits):
        cells = [limit.label, limit.shown(measures)]
        for bound, missed in ((limit.to_pass, "FAIL"), (limit.excellent, "no")):
            if bound is None:
                cells += ["", ""]
            else:
                shown = f"{'>=' if limit.at_least else '<='} {limit.form.format(bound)}"
                cells += [shown, "ok" if limit.met(measures, bound) else missed]
        table.add_row(*cells, style="red" if limit.measure in verdict["failed"] else None)
    console.print(table, "", *(f" {x.label}: {x.meaning}." for x in limits if x.meaning), sep="\n")
    console.print(" Only 'To pass' decides the verdict; 'Excellent' is a mark to aim for.")
    failed = ", ".join(x.label.lower() for x in limits if x.measure in verdict["failed"])
    outcome = f"FAILED on {failed}" if failed else "PASSED"
    console.print(f"\n{outcome} ({verdict['total_episodes']} episodes, seed {verdict['seed']})")


def print_figures(console: Console, verdict: Verdict) -> None:
    if not verdict["gait"]:
        return
    gait = _table("Gait, walking forward", "Measured")
    for name, (label, form) in gait_figures.LABELS.items():
        gait.add_row(label, form.format(verdict["gait"][name]))
    joints = _table("Joint", "RMS torque", "At the limit", "Jitter")
    for name, joint in verdict["joints"].items():
        torque, share, jitter = joint["rms_torque_nm"], joint["at_limit"], joint["jitter_deg"]
        joints.add_row(name, f"{torque:.2f} N·m", f"{share:.1%}", f"{jitter:.1f}°")
    console.print(gait, "", joints, "", sep="\n")


def print_grounds(console: Console, verdict: Verdict) -> None:
    shown = walking_test.LIMITS[:4]
    table = _table("Ground", *(limit.label for limit in shown))
    for row in verdict.get("grounds", []):
        table.add_row(row["label"], *(limit.shown(row) for limit in shown))
    if table.rows:
        console.print(table, "", sep="\n")


def print_margins(console: Console, margins: list[dict[str, Any]]) -> None:
    table = _table("Margin", "Survives")
    for margin in margins:
        table.add_row(margin["label"], margin["text"])
    console.print(table, "", sep="\n")
