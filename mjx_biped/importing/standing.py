"""Checks that a robot stands, on the physics that training uses."""

from typing import NamedTuple

import mujoco
import numpy as np

from biped_runtime.gravity import GRAVITY_M_S2
from mjx_biped.sim.anatomy import Anatomy

SECONDS = 6.0
MOST_LEAN_DEG, MOST_SINKING = 10.0, 0.05
SAG_HZ = 2.0  # how quickly a balancing robot corrects its joints' sag


class Standing(NamedTuple):
    lean_deg: float  # the most, at any time
    sinking: float  # likewise, as a share of the torso's height
    hardest_joint: str
    hardest_share: float  # of its stall torque, at the end

    @property
    def stands(self) -> bool:
        return self.lean_deg < MOST_LEAN_DEG and self.sinking < MOST_SINKING


def try_standing(model: mujoco.MjModel, anatomy: Anatomy, balancing: bool) -> Standing:
    """The servos hold the standing pose. A large robot's are too soft for that alone, so with
    `balancing` its ankles also push the centre of mass back to where it began."""
    mujoco.set_mju_user_warning(lambda _: None)  # counted below; it would write a log file
    data = mujoco.MjData(model)
    data.qpos = anatomy.home_qpos
    mujoco.mj_forward(model, data)
    home = data.subtree_com[1].copy()
    pitch, roll = (
        anatomy.move("left", role) + anatomy.move("right", role)
        for role in ("ankle_pitch", "ankle_roll")
    )
    weight_n = model.body_subtreemass[1] * GRAVITY_M_S2
    per_metre = np.array([pitch, -roll]) * weight_n / model.actuator_gainprm[:, 0]
    loaded = [joint.role in ("hip_pitch", "knee") for joint in anatomy.joints]
    sag = np.zeros(model.nu)
    lean_deg = sinking = 0.0
    for _ in range(round(SECONDS / model.opt.timestep)):
        data.ctrl = anatomy.home_pose
        if balancing:
            mujoco.mj_subtreeVel(model, data)
            coming = data.subtree_com[1] + data.subtree_linvel[1] * np.sqrt(home[2] / GRAVITY_M_S2)
            sag += SAG_HZ * model.opt.timestep * (anatomy.home_pose - data.qpos[7:])
            data.ctrl += sag * loaded + (coming - home)[:2] @ per_metre
        mujoco.mj_step(model, data)
        blew_up = data.warning.number.any()
        lean_deg = max(lean_deg, 90 if blew_up else np.degrees(np.arccos(min(data.xmat[1, 8], 1))))
        sinking = max(sinking, 1 - data.qpos[2] / anatomy.height_m)
        if lean_deg > 2 * MOST_LEAN_DEG or sinking > 2 * MOST_SINKING:
            break
    shares = np.abs(data.actuator_force) / anatomy.stall_torque_nm
    return Standing(lean_deg, sinking, anatomy.joints[shares.argmax()].name, shares.max())
