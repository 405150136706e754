"""What a robot's geometry says about it: joint roles, the mirror image, the standing pose."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_biped.errors import UserError
from mjx_biped.settings.robot import Robot
from mjx_biped.sim.contacts import CORNERS, SIDES

# The roles of a leg's joints about x, y and z, from the hip down.
ROLES = (("hip_roll", "ankle_roll"), ("hip_pitch", "knee", "ankle_pitch"), ("hip_yaw",))
# Moves that leave the sole parallel to the torso, named after the joint that leads them.
LEVEL_MOVES: dict[str, dict[str, float]] = {
    "hip_roll": {"hip_roll": 1, "ankle_roll": -1},
    "hip_pitch": {"hip_pitch": 1, "ankle_pitch": -1},
    "knee": {"hip_pitch": -1, "knee": 2, "ankle_pitch": -1},
}


class Joint(NamedTuple):
    name: str
    side: str
    role: str
    sign: int  # +1 when a positive angle is a right-handed turn about its axis of the torso
    servo: str


class Anatomy(NamedTuple):
    joints: tuple[Joint, ...]
    limits: np.ndarray  # (joints, 2)
    stall_torque_nm: np.ndarray
    twin: np.ndarray  # each joint's index on the other leg
    twin_sign: np.ndarray  # a mirrored pose is `pose[twin] * twin_sign`
    home_qpos: np.ndarray
    straight_height_m: float  # of the torso, with every joint at zero
    sole_sites: np.ndarray
    home_soles: np.ndarray  # (2, 3) in the world
    sole_corners: np.ndarray  # (2, 4, 3) from a sole's centre
    foot_points: np.ndarray  # (2, 3) likewise: what rewards call the foot's position
    imu_position: np.ndarray
    pitch_lever_m: float  # how far a level sole moves forward for a radian at the hip
    roll_lever_m: float  # and sideways

    @property
    def home_pose(self) -> np.ndarray:
        return self.home_qpos[7:]

    @property
    def height_m(self) -> float:
        return float(self.home_qpos[2])


def leg_move(joints: tuple[Joint, ...], side: str, role: str) -> np.ndarray:
    """Joint angles for one radian of a leg's move."""
    shares = LEVEL_MOVES.get(role, {role: 1})
    return np.array([j.sign * shares.get(j.role, 0.0) * (j.side == side) for j in joints])


def study(robot: Robot, model: mujoco.MjModel) -> Anatomy:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    joints = _find_joints(robot, model, data)
    index = {(joint.side, joint.role): i for i, joint in enumerate(joints)}
    twin = np.array([index[SIDES[joint.side == "left"], joint.role] for joint in joints])
    # A mirror keeps turns about y, and reverses those about x and z.
    flips = np.array([1 if joint.role in ROLES[1] else -1 for joint in joints])
    signs = np.array([joint.sign for joint in joints])

    soles = np.array([model.site(f"{side}_sole").id for side in SIDES])
    straight_height_m = float(data.qpos[2] - data.site_xpos[soles, 2].min())
    data.qpos[7:] = robot.crouch_rad * sum(leg_move(joints, side, "knee") for side in SIDES)
    data.qpos[:2] = 0
    mujoco.mj_kinematics(model, data)
    data.qpos[2] -= data.site_xpos[soles, 2].min()
    mujoco.mj_kinematics(model, data)
    feet = np.array([model.site(f"{side}_foot").pos for side in SIDES])
    heights = dict(zip(index, data.xanchor[1:, 2], strict=True))
    pitch_lever_m, roll_lever_m = (
        heights.get(("left", f"hip_{way}"), 1.0) - heights.get(("left", f"ankle_{way}"), 0.0)
        for way in ("pitch", "roll")
    )
    unlimited = np.array([-np.pi, np.pi])
    return Anatomy(
        joints=joints,
        limits=np.where(model.jnt_limited[1:, None], model.jnt_range[1:], unlimited),
        stall_torque_nm=model.actuator_forcerange[:, 1].copy(),
        twin=twin,
        twin_sign=flips * signs * signs[twin],
        home_qpos=data.qpos.copy(),
        straight_height_m=straight_height_m,
        sole_sites=soles,
        home_soles=data.site_xpos[soles].copy(),
        sole_corners=model.site_size[soles, None] * CORNERS,
        foot_points=feet - model.site_pos[soles],
        imu_position=model.site("imu").pos.copy(),
        pitch_lever_m=float(pitch_lever_m),
        roll_lever_m=float(roll_lever_m),
    )


def _find_joints(robot: Robot, model: mujoco.MjModel, data: mujoco.MjData) -> tuple[Joint, ...]:
    found = {}
    for side in SIDES:
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, f"{side}_foot") < 0:
            raise UserError(f"robot '{robot.name}': its model has no site named '{side}_foot'")
        bodies = [int(model.site(f"{side}_sole").bodyid[0])]
        while bodies[-1]:
            bodies.append(model.body_parentid[bodies[-1]])
        roles = [list(about_axis) for about_axis in ROLES]
        for i in range(1, model.njnt):
            axis = np.abs(data.xaxis[i]).argmax()
            if model.jnt_bodyid[i] in bodies and roles[axis]:
                name, sign = model.joint(i).name, int(np.sign(data.xaxis[i, axis]))
                found[i] = Joint(name, side, roles[axis].pop(0), sign, robot.servo_name(name))
    joints = tuple(found[i] for i in sorted(found))
    left, right = ({joint.role for joint in joints if joint.side == side} for side in SIDES)
    if model.nq != 7 + len(joints) or model.nu != len(joints) or left != right:
        raise UserError(
            f"robot '{robot.name}': its model needs a free torso, two matching legs of hinges, "
            "and no other joints or actuators"
        )
    return joints
