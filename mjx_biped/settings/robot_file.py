"""Remembers which file a robot came from, and follows later edits of that file."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from mjx_biped.settings.base import Settings, Table, check
from mjx_biped.settings.robot import PROFILES, Robot, load_robot

# Version 1 of runs and policies names no file. This robot is known to be from the stock one.
STOCK_OF_VERSION_1 = "aac64e65734b"
NOT_THE_ROBOT = ("version", "meshes")


class RobotFile(Settings):
    places: tuple[str, ...]  # a profile; or the whole path, then the path from the working folder
    digests: dict[str, str]  # of each entry, as the file had it

    @property
    def name(self) -> str:
        place = self.places[-1]
        return f"robot_model/{PROFILES[place].name}" if place in PROFILES else str(Path(place))


class Present(NamedTuple):
    layer: Table  # `robot` and `robot_file`
    changed: bool = False
    note: str = ""  # for the user


def read(name: str, folder: Path = Path()) -> Table:
    """The layer of settings for a profile's name, or for a robot file's path from `folder`."""
    robot, places = load_robot(name, folder), [name]
    if name not in PROFILES:
        path, here = (folder / Path(name).expanduser()).resolve(), Path.cwd().resolve()
        near = [f"./{path.relative_to(here)}"] if path.is_relative_to(here) else []
        places = [str(path), *near]
    return _layer(robot, places)


def present(stored: Any) -> Present:
    """The robot of a run's config or a policy's header, with every edit since of its file.

    Entries that flags changed for the run stay as they were, unless the file has changed them too.
    """
    robot = check(Robot, stored["robot"], "its robot")
    origin = stored.get("robot_file")
    if not origin and _digest(_digests(robot)) == STOCK_OF_VERSION_1:
        origin = _layer(robot, ["rds3225"])["robot_file"]
    if not origin:
        return Present({"robot": robot.table()})
    file = check(RobotFile, origin, "its robot_file")
    unchanged = {"robot": robot.table(), "robot_file": origin}
    place = next((x for x in file.places if x in PROFILES or Path(x).is_file()), None)
    if place is None:
        return Present(unchanged, note=f"{file.name} is not here, so the robot is as it trained.")
    now = read(place)
    digests = now["robot_file"]["digests"]
    edited = sorted(k for k in digests | file.digests if digests.get(k) != file.digests.get(k))
    if not edited:
        return Present(unchanged)
    table = {k: x for k, x in robot.table().items() if k not in edited}
    table |= {k: now["robot"][k] for k in edited if k in now["robot"]}
    path, entries = file.name, ", ".join(edited).replace("mjcf", "model")
    note = f"{path} has changed since training ({entries}), so the robot is as it is now."
    return Present(now | {"robot": check(Robot, table, path).table()}, True, note)


def _layer(robot: Robot, places: list[str]) -> Table:
    return {"robot": robot.table(), "robot_file": {"places": places, "digests": _digests(robot)}}


def _digests(robot: Robot) -> dict[str, str]:
    entries = robot.model_dump(mode="json", exclude_defaults=True, exclude=set(NOT_THE_ROBOT))
    return {name: _digest(entry) for name, entry in entries.items()}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
