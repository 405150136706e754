"""What only the critic sees, and how every observation looks in a mirror."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from biped_runtime import interface as io
from biped_runtime.interface import Array, Interface
from mjx_biped.sim import rotations
from mjx_biped.sim.anatomy import Anatomy
from mjx_biped.sim.draws import TRAIT_SIGNS
from mjx_biped.sim.plant import Body
from mjx_biped.tasks.gait import Gait


class Mirror(NamedTuple):
    """The mirror image of `x` is `x[..., order] * signs`."""

    order: np.ndarray
    signs: np.ndarray


def _flip(*signs: float) -> Mirror:
    return Mirror(np.arange(len(signs)), np.array(signs, np.float32))


def _join(*parts: Mirror) -> Mirror:
    starts = np.cumsum([0, *(len(part.order) for part in parts)])
    order = np.concatenate([part.order + start for part, start in zip(parts, starts, strict=False)])
    return Mirror(order, np.concatenate([part.signs for part in parts]))


def _each_foot(one: Mirror) -> Mirror:
    both = _join(one, one)
    return Mirror(np.roll(both.order, len(one.order)), both.signs)


SCALAR, VECTOR, SPIN, COMMAND = _flip(1), _flip(1, -1, 1), _flip(-1, 1, -1), _flip(1, -1, -1)


def joint_mirror(anatomy: Anatomy) -> Mirror:
    return Mirror(anatomy.twin, anatomy.twin_sign.astype(np.float32))


def frame_mirror(anatomy: Anatomy, interface: Interface) -> Mirror:
    joints = joint_mirror(anatomy)
    readings = {
        "gyro": SPIN,
        "gravity": VECTOR,
        "joint_positions": joints,
        "joint_velocities": joints,
        "torso_position": VECTOR,
        "torso_quaternion": _join(SCALAR, SPIN),
        "torso_velocity": VECTOR,
        "foot_contacts": _each_foot(SCALAR),
        "foot_forces": _each_foot(VECTOR),
        "foot_zmp": _each_foot(_flip(1, -1)),
    }
    return _join(*(readings[name] for name in interface.inputs), joints)


def context_mirror(anatomy: Anatomy, interface: Interface) -> Mirror:
    clock = _flip(-1, -1)  # the other leg is half a cycle away
    return _join(COMMAND, COMMAND, clock, frame_mirror(anatomy, interface))


def relevance(interface: Interface) -> tuple[np.ndarray, np.ndarray, float]:
    """For a frame, the context and the privileged part: 1, but 0 for the torso's x and y.

    Those grow without bound and change nothing.
    """
    frame, start = np.ones(io.frame_size(interface), np.float32), 0
    for name in interface.inputs:
        frame[start : start + 2] = name != "torso_position"
        start += io.reading_size(interface, name)
    before_trend = io.context_size(interface) - len(frame)
    return frame, np.pad(frame, (before_trend, 0), constant_values=1), 1.0


def privileged(
    anatomy: Anatomy, body: Body, gait: Gait, command: Array, swing: Array, traits: Array
) -> tuple[Array, Mirror]:
    """One robot's whole state, free of noise and of where on the floor it stands."""
    joints = joint_mirror(anatomy)
    feet = rotations.to_local(body.rotation, body.sole_position - body.qpos[:3])
    parts = [
        (body.height_m, SCALAR),
        (body.rotation[2], VECTOR),
        (rotations.to_local(body.rotation, body.qvel[:3]), VECTOR),
        (body.qvel[3:6], SPIN),
        (body.qpos[7:], joints),
        (body.qvel[6:], joints),
        (feet, _each_foot(VECTOR)),
        (body.sole_rotation[:, 2, :2], _each_foot(_flip(1, -1))),
        (gait.clearance, _each_foot(SCALAR)),
        (gait.touching, _each_foot(SCALAR)),
        (swing, _each_foot(SCALAR)),
        (gait.smooth_velocity - command, COMMAND),
        (gait.cycle.mean(0) - command, COMMAND),
        (traits, _flip(*TRAIT_SIGNS)),
    ]
    values = jnp.concatenate([jnp.ravel(jnp.float32(value)) for value, _ in parts])
    return values, _join(*(mirror for _, mirror in parts))
