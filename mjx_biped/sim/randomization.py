"""Domain randomization: robots that are sampled on the host, from which each reset picks one.

MJX has no `mj_setConst`, so it cannot make a consistent model from new masses by itself.
"""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from mujoco import batch

from biped_runtime.interface import Array
from mjx_biped.settings.robot import Robot
from mjx_biped.settings.task import Randomization
from mjx_biped.sim.anatomy import Anatomy
from mjx_biped.sim.imu import ImuParams
from mjx_biped.sim.servo import ServoParams

TORSO = 1  # its body index
MODEL_FIELDS = (
    *("body_mass", "body_inertia", "body_ipos", "pair_friction"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
    *("dof_damping", "dof_armature", "dof_frictionloss"),
    *("body_subtreemass", "body_invweight0", "dof_invweight0"),  # these follow from the others
)
# How each of a robot's privileged parameters changes in a mirror.
PRIVILEGED_SIGNS = np.array([1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, 1])


class DomainSamples(NamedTuple):
    """Every array but `heights` has one row a robot."""

    model: Any  # the MODEL_FIELDS, by name or as a back end packs them
    servos: ServoParams
    imu: ImuParams
    privileged_params: Array  # a summary for the critic
    heights: Array = None  # of uneven ground


def sample_domain(
    robot: Robot,
    model: mujoco.MjModel,
    anatomy: Anatomy,
    ranges: Randomization,
    size: int,
    seed: int,
) -> DomainSamples:
    rng = np.random.default_rng(seed)

    def factor(bounds: tuple[float, float], parts: int = 0) -> np.ndarray:
        if ranges.each_part:
            whole = rng.uniform(*bounds, (size, parts or 1))
        else:
            low, high = np.log(bounds)
            whole = np.exp(rng.uniform(low, high, (size, 1)))
        return whole * (1 + error(ranges.part_spread, parts)) if parts else whole

    def error(largest: float, *shape: int) -> np.ndarray:
        return largest * rng.uniform(-1, 1, (size, *shape))

    joints, motors = model.nu, slice(-model.nu, None)
    mass = factor(ranges.mass_factor, model.nbody)
    shift = error(ranges.com_shift_m, model.nbody, 3)
    shift[:, model.body_rootid != TORSO] = 0
    shift[:, TORSO + 1 :] /= 5
    friction = factor(ranges.floor_friction)
    gain, torque = factor(ranges.gain_factor, joints), factor(ranges.torque_factor, joints)
    speed, armature = factor(ranges.speed_factor, joints), factor(ranges.armature_factor, joints)
    dry = factor(ranges.joint_friction_factor, joints)

    models = batch.Batch(model, size, nthread=1)
    field = models.expand
    field("body_mass")[:] *= mass
    field("body_inertia")[:] *= mass[..., None]
    field("body_ipos")[:] += shift
    field("pair_friction")[..., :2] = friction[..., None]
    field("actuator_gainprm")[..., 0] *= gain
    field("actuator_biasprm")[..., 1] *= gain
    field("actuator_forcerange")[:] *= torque[..., None]
    field("dof_damping")[:, motors] *= torque / speed
    field("dof_armature")[:, motors] *= armature
    field("dof_frictionloss")[:, motors] *= dry

    types = [robot.servo_types[joint.servo] for joint in anatomy.joints]
    play = rng.uniform(*ranges.play_factor, (size, 1))
    ones = np.ones((size, 1))
    servos = ServoParams(
        delay_s=rng.uniform(*ranges.delay_s, size),
        pulse_step=ones * np.radians([servo.pulse_step_deg for servo in types]),
        dead_band=play * np.radians([servo.dead_band_deg for servo in types]),
        backlash=play * np.radians([servo.backlash_deg for servo in types]),
        zero_offset=error(np.radians(ranges.zero_offset_deg), joints),
    )
    noise = [ranges.gyro_noise_rad_s, ranges.accel_noise_m_s2, ranges.gravity_noise]
    imu = ImuParams(
        tilt=error(np.radians(ranges.imu_tilt_deg), 3),
        lag_s=rng.uniform(*ranges.imu_lag_s, size),
        gyro_bias=error(ranges.gyro_bias_rad_s, 3),
        noise=ones * noise,
        state_noise=ones * np.repeat([ranges.orientation_noise, ranges.velocity_noise_m_s], [4, 3]),
        filtered=rng.random(size) < ranges.filter_share,
    )
    damping = factor(ranges.damping_factor, joints * ranges.each_part)
    field("dof_damping")[:, motors] *= damping
    field("body_inertia")[:] *= factor(ranges.inertia_factor, model.nbody * ranges.each_part)[
        ..., None
    ]
    models.set_const()
    fields = {name: np.array(field(name)) for name in MODEL_FIELDS}

    speed = speed / damping
    factors = [np.log(x).mean(axis=1) for x in (mass, friction, gain, torque, speed, armature, dry)]
    privileged_params = np.column_stack(
        [*factors, servos.delay_s, shift[:, TORSO, :2], imu.tilt[:, :2]]
    )
    return DomainSamples(fields, servos, imu, privileged_params)
