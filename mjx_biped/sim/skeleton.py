"""A robot as a tree of rigid links, with all of its geometry in one frame.

That frame is the model's own with every joint at 0. No link has axes of its own, so a tree can
be posed, or hung from another link, whatever frames its exporter chose.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import mujoco
import numpy as np

UNLIMITED = (-np.inf, np.inf)


class Place(NamedTuple):
    """A rigid motion."""

    rotation: np.ndarray = np.eye(3)
    shift: np.ndarray = np.zeros(3)

    def of(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.shift

    def after(self, first: "Place") -> "Place":
        return Place(self.rotation @ first.rotation, self.of(first.shift))

    def inverse(self) -> "Place":
        return Place(self.rotation.T, -self.shift @ self.rotation)


class Hinge(NamedTuple):
    name: str
    anchor: np.ndarray
    axis: np.ndarray
    limits: tuple[float, float] = UNLIMITED

    def turn(self, angle_rad: float) -> Place:
        quaternion, matrix = np.zeros(4), np.zeros(9)
        mujoco.mju_axisAngle2Quat(quaternion, self.axis, angle_rad)
        mujoco.mju_quat2Mat(matrix, quaternion)
        rotation = matrix.reshape(3, 3)
        return Place(rotation, self.anchor - rotation @ self.anchor)


class Look(NamedTuple):
    """A box to draw, where the mesh of this name cannot be found."""

    mesh: str  # its points are measured from the box's centre, along the box's axes
    place: Place
    half_size: np.ndarray
    rgba: np.ndarray


class Link(NamedTuple):
    parent: str | None
    hinge: Hinge | None  # to its parent
    origin: np.ndarray
    mass: float = 0.0
    centre: np.ndarray = np.zeros(3)
    inertia: np.ndarray = np.zeros((3, 3))  # about its centre of mass
    look: Look | None = None


Skeleton = dict[str, Link]  # by name, each link after its parent


def unit(vector: Iterable[float]) -> np.ndarray:
    array = np.array(vector, float)
    return array / max(float(np.linalg.norm(array)), 1e-12)


def hinges(skeleton: Skeleton, links: Iterable[str] | None = None) -> dict[str, Hinge]:
    """Those of `links`, or all, by the name of the link that each one turns."""
    names = skeleton if links is None else links
    return {name: hinge for name in names if (hinge := skeleton[name].hinge)}


def lineage(skeleton: Skeleton, link: str) -> list[str]:
    """From the root down to `link`."""
    names = [link]
    while (parent := skeleton[names[-1]].parent) is not None:
        names.append(parent)
    return names[::-1]


def subtree(skeleton: Skeleton, top: str) -> list[str]:
    names = [top]
    for name, link in skeleton.items():
        if link.parent in names:
            names.append(name)
    return names


def carrier(skeleton: Skeleton, link: str) -> str:
    """The topmost of the links that are fixed to `link`."""
    above = lineage(skeleton, link)
    return [above[0], *hinges(skeleton, above)][-1]


def rigid_masses(skeleton: Skeleton) -> dict[str, float]:
    """By carrier: its mass, with all that is fixed to it."""
    masses: dict[str, float] = {}
    for name, link in skeleton.items():
        top = carrier(skeleton, name)
        masses[top] = masses.get(top, 0.0) + link.mass
    return masses


def hung_from(skeleton: Skeleton, root: str) -> Skeleton:
    """The same robot with another root. Every joint's angle keeps its meaning."""
    turned = {root: skeleton[root]._replace(parent=None, hinge=None)}
    path = lineage(skeleton, root)
    for upper, lower in zip(path[-2::-1], path[:0:-1], strict=True):
        hinge = skeleton[lower].hinge
        reverse = hinge._replace(axis=-hinge.axis) if hinge else None
        turned[upper] = skeleton[upper]._replace(parent=lower, hinge=reverse)
    return turned | {name: link for name, link in skeleton.items() if name not in turned}


def pose(
    skeleton: Skeleton, angles: Mapping[str, float], root: Place = Place()
) -> dict[str, Place]:
    """How each link has moved from where the skeleton has it. Other joints stay at 0."""
    places: dict[str, Place] = {}
    for name, link in skeleton.items():
        place = root if link.parent is None else places[link.parent]
        if link.hinge and angles.get(link.hinge.name):
            place = place.after(link.hinge.turn(angles[link.hinge.name]))
        places[name] = place
    return places


def centre_of_mass(skeleton: Skeleton, places: Mapping[str, Place]) -> np.ndarray:
    centres = [place.of(skeleton[name].centre) for name, place in places.items()]
    return np.average(centres, axis=0, weights=[skeleton[name].mass for name in places])


def at_zero(model: mujoco.MjModel) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]] = 0
    mujoco.mj_kinematics(model, data)
    return data


def from_model(model: mujoco.MjModel, root: int = 1) -> Skeleton:
    """The tree of the body `root`. A body with several hinges becomes a chain of links."""
    data = at_zero(model)
    skeleton: Skeleton = {}
    for index in np.flatnonzero(model.body_rootid == root):
        body, state = model.body(index), data.body(index)
        parent = None if index == root else model.body(body.parentid[0]).name
        turns = (model.jnt_bodyid == index) & (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE)
        hinge = None
        for joint in map(model.joint, np.flatnonzero(turns) if parent else ()):
            if hinge:
                skeleton[f"{body.name}/{hinge.name}"] = Link(parent, hinge, hinge.anchor)
                parent = f"{body.name}/{hinge.name}"
            limits = tuple(joint.range) if joint.limited[0] else UNLIMITED
            hinge = Hinge(joint.name, data.xanchor[joint.id], data.xaxis[joint.id], limits)
        axes = state.ximat.reshape(3, 3)
        inertia = axes * body.inertia @ axes.T
        look = None
        if body.geomnum[0]:
            geom = model.geom(body.geomadr[0])
            place = Place(data.geom_xmat[geom.id].reshape(3, 3), data.geom_xpos[geom.id])
            look = Look(geom.name, place, geom.size, geom.rgba)
        link = Link(parent, hinge, state.xpos, float(body.mass[0]), state.xipos, inertia, look)
        skeleton[body.name] = link
    return skeleton
