"""What a robot touches: the ground, and one foot the other."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_biped.settings.task import Soles

SIDES = ("left", "right")
CORNERS = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]])
FEET_PAIR = "feet"


class Contacts(NamedTuple):
    """Four spheres a sole are fast, and train. Boxes are closer to the print, and judge."""

    soles: Soles = "spheres"
    time_constant_s: float = 0.02  # MuJoCo's default softness


def named(element: object, kind: str, name: str) -> mujoco.MjsSite:
    if element is None:
        raise ValueError(f"its model has no {kind} named '{name}'")
    return element


def add_contacts(spec: mujoco.MjSpec, contacts: Contacts) -> None:
    """Soles against the floor, and one foot against the other. Nothing else collides."""
    shapes = mujoco.mjtGeom
    unseen = {"contype": 0, "conaffinity": 0, "group": 3}
    solref = [contacts.time_constant_s, 1]
    spec.worldbody.add_geom(
        name="floor", type=shapes.mjGEOM_PLANE, size=[0, 0, 0.05], contype=0, conaffinity=0
    )
    for side in SIDES:
        sole = named(spec.site(f"{side}_sole"), "site", f"{side}_sole")
        length, width, height = sole.size
        if contacts.soles == "boxes":
            parts = [(shapes.mjGEOM_BOX, sole.size, np.array([0, 0, height]))]
        else:
            radius = 0.13 * width
            inset = 1.3 * radius if contacts.soles == "inset_spheres" else 0
            spots = CORNERS * (sole.size - inset) + [0, 0, radius]
            parts = [(shapes.mjGEOM_SPHERE, [radius, 0, 0], spot) for spot in spots]
        for index, (shape, size, offset) in enumerate(parts):
            name = f"{side}_contact_{index}"
            sole.parent.add_geom(name=name, type=shape, size=size, pos=sole.pos + offset, **unseen)
            spec.add_pair(geomname1="floor", geomname2=name, solref=solref)
        half = np.array([max(length - width, 0.01 * width), 0, 0])
        centre = sole.pos + [0, 0, height]
        sole.parent.add_geom(
            name=f"{side}_bumper",
            type=shapes.mjGEOM_CAPSULE,
            size=[width, 0, 0],
            fromto=[*(centre - half), *(centre + half)],
            **unseen,
        )
    spec.add_pair(name=FEET_PAIR, geomname1="left_bumper", geomname2="right_bumper", condim=1)
