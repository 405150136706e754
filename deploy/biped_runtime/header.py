"""What a policy says about itself, as JSON. docs/policy.md describes the entries."""

import math
from typing import TYPE_CHECKING, Any, Dict, List, Optional

if TYPE_CHECKING:
    from typing import TypedDict
else:  # Python 3.6 has no TypedDict

    class TypedDict(dict):
        def __init_subclass__(cls, total: bool = True) -> None:
            pass


class JointHeader(TypedDict):
    name: str
    side: str
    role: str
    sign: int
    servo: str


class Training(TypedDict, total=False):
    algo: str
    seed: int
    steps: int
    extension: int  # how often the run had trained on after a near miss
    merit: float  # in validation


class Verdict(TypedDict, total=False):
    test: str
    passed: bool
    failed: List[str]  # the measures that missed their limits
    near_miss: bool
    meets_shipped_row: bool  # whether every measure is excellent
    measures: Dict[str, Any]
    size: float  # the robot's, which scales the limits
    seed: int
    episodes: int  # in the first round, for each command
    total_episodes: int
    gait: Dict[str, float]
    joints: Dict[str, Dict[str, float]]
    servos: Dict[str, float]
    saturation: Dict[str, float]  # by joint: the share of its time at full voltage, before a fall
    grounds: List[Dict[str, Any]]
    builds: List[Dict[str, Any]]
    margins: List[Dict[str, Any]]


class Header(TypedDict, total=False):
    task: str
    control_hz: int
    joint_names: List[str]
    joints: List[JointHeader]
    robot: Dict[str, Any]  # the robot file's entries, and its model
    robot_file: Optional[Dict[str, Any]]  # where those came from
    training: Training
    verdict: Optional[Verdict]


def check(header: Any) -> Header:
    """Raises ValueError or KeyError unless the entries that programs rely on are sound."""

    def of(kind: Any, value: Any) -> bool:
        return isinstance(value, kind) and not isinstance(value, bool)

    def each(kind: Any, values: Any) -> bool:
        return of(list, values) and all(of(kind, x) for x in values)

    rate, joints = header["control_hz"], header.get("joints", [])
    training = header.get("training", {})
    sound = {
        "task": of(str, header["task"]),
        "control_hz": of((int, float), rate) and 1 <= rate < math.inf,
        "joint_names": each(str, header["joint_names"]),
        "joints": each(dict, joints) and all(map(_describes_a_joint, joints)),
        "robot": of(dict, header["robot"]) and of(str, header["robot"].get("name")),
        "training": of(dict, training) and of((int, float), training.get("merit", 0)),
        "verdict": of((dict, type(None)), header.get("verdict")),
    }
    for name in (name for name in sound if not sound[name]):
        raise ValueError(f"its '{name}' is not valid")
    return header


def _describes_a_joint(joint: Dict[str, Any]) -> bool:
    return all(
        isinstance(joint.get(key), kind) for key, kind in JointHeader.__annotations__.items()
    )
