"""What a sweep ranks by: a judge's measure of the policy, and never training's reward."""

from collections.abc import Iterable
from typing import NamedTuple

from mjx_biped.errors import UserError
from mjx_biped.evaluation import thesis_score
from mjx_biped.evaluation.judges import judge_for
from mjx_biped.evaluation.verdict import Measures

MERIT = "merit"
_ONLY_IN_THE_TEST = tuple(f"_{rig}" for rig in thesis_score.OTHER_RIGS)


class Goal(NamedTuple):
    """Taken from validation, so that the final test plays no part in choosing the best."""

    measure: str
    maximize: bool

    def of(self, validations: list[Measures]) -> float | None:
        """For the policy that a run keeps, which is the last with the highest merit."""
        return max(reversed(validations), key=lambda x: x[MERIT], default={}).get(self.measure)

    def order(self, value: float | None) -> float:
        """Sorts the best first."""
        return float("inf") if value is None else -value if self.maximize else value


def find(name: str, tasks: Iterable[str]) -> Goal:
    judges = {judge_for(task) for task in tasks}
    offers = [{x.measure: x.at_least for x in judge.LIMITS} for judge in judges]
    shared = {MERIT: True} if len(judges) == 1 else {}
    for measure, at_least in offers[0].items():
        if all(measure in offer for offer in offers) and not measure.endswith(_ONLY_IN_THE_TEST):
            shared[measure] = at_least
    if name not in shared:
        why = "this task's test has" if len(judges) == 1 else "these tasks' tests have in common"
        raise UserError(f"goal '{name}' is not among the measures that {why}: {', '.join(shared)}")
    return Goal(name, shared[name])
