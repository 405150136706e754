"""Each task's judge."""

from typing import Any, Protocol

from biped_runtime import Policy
from mjx_biped.errors import unknown
from mjx_biped.evaluation import rough_test, survival, thesis_score, walking_test
from mjx_biped.evaluation.simulator import Rig
from mjx_biped.evaluation.verdict import Limit, Measures
from mjx_biped.settings.task import Randomization


class Judge(Protocol):
    LIMITS: tuple[Limit, ...]
    RANGES: Randomization
    RIG: Rig
    EPISODES: int
    TEST_SEED: int
    COST: float  # of `judge`, in calls of `validate`

    def validate(self, policy: Policy) -> tuple[float, Measures]: ...

    def judge(self, policy: Policy, episodes: int = ..., seed: int = ...) -> dict[str, Any]: ...


JUDGES: dict[str, Judge] = {
    "walk": walking_test,
    "rough": rough_test,
    "flat": thesis_score,
    "randomized": survival.RANDOMIZED,
    "commands": survival.COMMANDS,
}


def judge_for(task: str) -> Judge:
    if task not in JUDGES:
        raise unknown("task", task, JUDGES)
    return JUDGES[task]
