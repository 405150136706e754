"""Opens what a user may ask to judge or watch: a run, a policy, or the thesis's own actor."""

from pathlib import Path
from typing import Any

import numpy as np

from biped_runtime import Policy, policy_file
from biped_runtime.interface import context_size
from biped_runtime.network import Network
from mjx_biped import run_folder
from mjx_biped.errors import UserError
from mjx_biped.settings.config import resolve
from mjx_biped.settings.robot import load_robot
from mjx_biped.sim.anatomy import Anatomy, study
from mjx_biped.sim.contacts import Contacts
from mjx_biped.sim.model import build_model
from mjx_biped.tasks.actions import build_interface

THESIS_ARRAYS = {"mean", "std", "w0", "b0", "w1", "b1", "w2", "b2"}


def open_policy(run_or_policy: Path, robot_file: str | None = None) -> Policy:
    """With `robot_file`, the policy is put on that robot in place of its own."""
    path = run_folder.policy_path(run_or_policy)
    arrays = policy_file.read_arrays(path)
    policy = _thesis_actor(arrays) if arrays.keys() >= THESIS_ARRAYS else Policy.load(path)
    if robot_file:
        robot = load_robot(robot_file)
        if [joint.name for joint in _anatomy(robot).joints] != policy.joint_names:
            raise UserError(f"{robot_file} does not have the joints that {path} drives")
        policy.about["robot"] = robot.table()
    return policy


def _anatomy(robot: Any) -> Anatomy:
    return study(robot, build_model(robot, 0.01, Contacts()))


def _thesis_actor(arrays: dict[str, Any]) -> Policy:
    """Its input is qpos then qvel, and its output the joint targets, from straight legs."""
    no_clock = {"swing_fold_rad": 0, "stride_share": 0}
    config = resolve({"task": "flat", "robot": {"crouch_rad": 0}, "actions": no_clock})
    anatomy = _anatomy(config.robot)
    joints = len(anatomy.joints)
    ones = np.ones(joints)
    interface = build_interface(config, anatomy)._replace(
        action_matrix=np.eye(joints), lower=-ones, upper=ones
    )
    # It sees neither its last action nor a context: those inputs get no weight.
    first = np.pad(arrays["w0"], ((0, joints + context_size(interface)), (0, 0)))
    layers = (first, arrays["b0"]), (arrays["w1"], arrays["b1"]), (arrays["w2"], arrays["b2"])
    mean, scale = np.pad(arrays["mean"], (0, joints)), np.pad(1 / arrays["std"], (0, joints))
    about = {
        "task": config.task,
        "control_hz": config.env.control_hz,
        "joint_names": [joint.name for joint in anatomy.joints],
        "robot": config.robot.table(),
    }
    return Policy(about, interface, Network(mean, scale, 0, 0, layers))
