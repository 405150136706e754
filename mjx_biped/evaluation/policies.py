"""Opens what a user may ask to judge or watch: a run, a policy, or the thesis's own actor."""

import sys
from pathlib import Path
from typing import Any, cast

import numpy as np

from biped_runtime import Policy, policy_file
from biped_runtime.header import Header
from biped_runtime.interface import context_size
from biped_runtime.network import Network
from mjx_biped import run_folder
from mjx_biped.errors import UserError
from mjx_biped.settings import robot_file
from mjx_biped.settings.base import Table, check, merge
from mjx_biped.settings.config import TASK, resolve
from mjx_biped.settings.robot import Robot
from mjx_biped.settings.robot_file import Present
from mjx_biped.sim.anatomy import Anatomy, joint_headers, study
from mjx_biped.sim.contacts import Contacts
from mjx_biped.sim.model import build_model
from mjx_biped.tasks.actions import build_interface

THESIS_ARRAYS = {"mean", "std", "w0", "b0", "w1", "b1", "w2", "b2"}


def open_policy(
    run_or_policy: Path, robot: str | None = None, changes: Table | None = None
) -> Policy:
    """The policy is put on the `robot` of that file, or else on its own as that now is.

    `changes` are to that robot's entries. A verdict that it earned on another robot is dropped.
    """
    path = run_folder.policy_path(run_or_policy)
    arrays = policy_file.read_arrays(path)
    try:
        policy = _thesis_actor(arrays) if arrays.keys() >= THESIS_ARRAYS else Policy.load(path)
        TASK.check(policy.about["task"])
        found = Present(robot_file.read(robot), True) if robot else robot_file.present(policy.about)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if found.note:
        print(found.note, file=sys.stderr)
    if changes:
        entries = check(Robot, merge(found.layer["robot"], changes), "--robot").table()
        found = Present(found.layer | {"robot": entries}, True)
    if found.changed:
        joints = _anatomy(Robot(**found.layer["robot"])).joints
        if [joint.name for joint in joints] != policy.joint_names:
            raise UserError(
                f"{robot or 'its robot file'} does not have the joints that {path} drives"
            )
        policy.about.update(cast(Header, found.layer))
        policy.about.update({"joints": joint_headers(joints), "verdict": None})
    return policy


def _anatomy(robot: Robot) -> Anatomy:
    return study(robot, build_model(robot, 0.01, Contacts()))


def _thesis_actor(arrays: dict[str, Any]) -> Policy:
    """Its input is qpos then qvel, and its output the joint targets, from straight legs."""
    no_clock = {"swing_fold_rad": 0, "stride_share": 0}
    config = resolve({"task": "flat", "robot": {"crouch_rad": 0}, "actions": no_clock})
    anatomy = _anatomy(config.robot)
    joints = len(anatomy.joints)
    ones = np.ones(joints)
    interface = build_interface(config.env, config.actions, config.commands, anatomy)._replace(
        action_matrix=np.eye(joints), lower=-ones, upper=ones
    )
    # It sees neither its last action nor a context: those inputs get no weight.
    first = np.pad(arrays["w0"], ((0, joints + context_size(interface)), (0, 0)))
    layers = (first, arrays["b0"]), (arrays["w1"], arrays["b1"]), (arrays["w2"], arrays["b2"])
    mean, scale = np.pad(arrays["mean"], (0, joints)), np.pad(1 / arrays["std"], (0, joints))
    about: Header = {
        "task": config.task,
        "control_hz": config.env.control_hz,
        "joint_names": [joint.name for joint in anatomy.joints],
        "robot": config.robot.table(),
    }
    return Policy(about, interface, Network(mean, scale, 0, 0, layers))
