"""Applies a robot file's `[layout]` to an imported model, and gives one like `biped.xml`."""

from collections.abc import Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from mjx_biped.errors import unknown
from mjx_biped.settings.robot import JointUse, Layout
from mjx_biped.sim import skeleton as tree
from mjx_biped.sim.skeleton import Place, Skeleton, unit

SOLE_TILT_DEG = 2.0
SOLE_THICKNESS = 0.017  # half of it, as a share of the torso's height


def assemble(mjcf: str, layout: Layout) -> str:
    """A free torso and the legs' hinges, with every frame parallel to the world as it stands."""
    skeleton = tree.from_model(mujoco.MjModel.from_xml_string(mjcf))
    for name in {layout.torso, *layout.soles} - skeleton.keys():
        raise unknown("link in [layout]", name, skeleton)
    skeleton = tree.hung_from(skeleton, layout.torso)
    skeleton[layout.torso] = skeleton[layout.torso]._replace(origin=np.array(layout.origin_m))
    _check_joints(skeleton, layout)

    angles = {name: use.stand_rad for name, use in layout.joints.items()}
    facing = Place(axes(layout.forward, layout.up))
    places = tree.pose(skeleton, angles, facing)
    soles = {foot: places[foot].of(np.array(sole.centre_m)) for foot, sole in layout.soles.items()}
    x, y, z = facing.of(np.array(layout.origin_m))
    floor = np.array([x, y, min(sole[2] for sole in soles.values())])
    if z <= floor[2]:
        raise ValueError("layout.origin_m is below the soles; check it, and layout.up")
    places = tree.pose(skeleton, angles, facing._replace(shift=-floor))

    document, bodies = write(skeleton, places, layout.joints)
    SubElement(bodies[layout.torso], "site", name="imu", group="4")
    left_first = sorted(soles, key=lambda foot: -soles[foot][1])
    for side, foot in zip(("left", "right"), left_first, strict=True):
        sole = layout.soles[foot]
        upward = places[foot].rotation[2] @ unit(sole.normal)
        if (tilt_deg := np.degrees(np.arccos(np.clip(upward, -1, 1)))) > SOLE_TILT_DEG:
            raise ValueError(
                f"the sole of '{foot}' tilts by {tilt_deg:.0f} degrees as it stands; "
                "correct the leg's stand_rad, or the sole's normal"
            )
        leg = tree.hinges(skeleton, tree.lineage(skeleton, foot))
        ankle = [link for link, hinge in leg.items() if layout.joints[hinge.name].walks][-1]
        centre = soles[foot] - floor - places[ankle].of(skeleton[ankle].origin)
        half_size = [*np.divide(sole.size_m, 2), SOLE_THICKNESS * (z - floor[2])]
        box = {"type": "box", "size": _text(half_size), "pos": _text(centre)}
        SubElement(bodies[ankle], "site", box, name=f"{side}_sole", group="4")
        above = _text(centre + [0, 0, 2 * half_size[2]])
        SubElement(bodies[ankle], "site", name=f"{side}_foot", pos=above, group="4")
    return ElementTree.tostring(document, "unicode")


def axes(forward: ArrayLike, up: ArrayLike) -> np.ndarray:
    """Rows: forward, left and up."""
    z = unit(np.asarray(up))
    y = np.cross(z, unit(np.asarray(forward)))
    if np.linalg.norm(y) < 0.9:
        raise ValueError("forward and up must be directions at right angles")
    return np.array([np.cross(unit(y), z), unit(y), z])


def write(
    skeleton: Skeleton, places: Mapping[str, Place], uses: Mapping[str, JointUse] | None = None
) -> tuple[Element, dict[str, Element]]:
    """MJCF in the pose `places`, and its bodies. With `uses`, only the walking joints move."""
    document = Element("mujoco")
    SubElement(document, "compiler", angle="radian", inertiafromgeom="false")
    SubElement(SubElement(document, "default"), "geom", type="box", contype="0", conaffinity="0")
    world = SubElement(document, "worldbody")
    origins = {name: places[name].of(link.origin) for name, link in skeleton.items()}
    bodies: dict[str, Element] = {}
    for name, link in skeleton.items():
        parent = link.parent or ""
        offset = _text(origins[name] - origins.get(parent, 0))
        body = bodies[name] = SubElement(bodies.get(parent, world), "body", name=name, pos=offset)
        local = places[name]._replace(shift=places[name].shift - origins[name])
        if not parent:
            SubElement(body, "freejoint")
        if link.mass:
            moments, principal = np.linalg.eigh(link.inertia)
            moments[2] = min(moments[2], 0.99999 * moments[:2].sum())  # a plate's, once rounded
            frame = Place(principal * np.linalg.det(principal), link.centre)
            figures = {"mass": f"{link.mass:.8g}", "diaginertia": _text(moments, 16)}
            SubElement(body, "inertial", figures | _placed(local.after(frame)))
        if (hinge := link.hinge) and (uses is None or uses[hinge.name].walks):
            joint = SubElement(body, "joint", name=hinge.name, pos=_text(local.of(hinge.anchor)))
            joint.set("axis", _text(local.rotation @ hinge.axis))
            limits = np.array(hinge.limits)
            if uses:
                use = uses[hinge.name]
                limits = np.array(use.range_rad or limits) - use.zero_rad
                joint.set("ref", _text(use.stand_rad - use.zero_rad))
            if np.isfinite(limits).all():
                joint.set("range", _text(limits))
        if look := link.look:
            box = {"name": look.mesh, "size": _text(look.half_size, 5), "rgba": _text(look.rgba, 2)}
            SubElement(body, "geom", box | _placed(local.after(look.place)))
    return document, bodies


def _check_joints(skeleton: Skeleton, layout: Layout) -> None:
    hinges = {hinge.name: hinge for hinge in tree.hinges(skeleton).values()}
    for name in layout.joints.keys() - hinges.keys():
        raise unknown("joint in [layout.joints]", name, hinges)
    for name in hinges.keys() - layout.joints.keys():
        raise ValueError(f"[layout.joints] lacks '{name}'")
    walking = {name for name, use in layout.joints.items() if use.walks}
    legs = [
        walking & {h.name for h in tree.hinges(skeleton, tree.lineage(skeleton, foot)).values()}
        for foot in layout.soles
    ]
    for name in sorted(walking - (legs[0] ^ legs[1])):
        raise ValueError(
            f"'{name}' is not between the torso '{layout.torso}' and just one of the feet, "
            'so its role must be "held" or "fixed"'
        )
    if not len(legs[0]) == len(legs[1]) > 0:
        counts = (f"{len(leg)} to '{foot}'" for foot, leg in zip(layout.soles, legs, strict=True))
        raise ValueError(
            f"the legs need the same joints, and from '{layout.torso}' there are "
            + " and ".join(counts)
        )
    for name, use in layout.joints.items():
        low, high = use.range_rad or hinges[name].limits
        if not low - 1e-3 <= use.stand_rad <= high + 1e-3:
            raise ValueError(
                f"'{name}' has stand_rad = {use.stand_rad:g}, outside its range of "
                f"{low:.3g} to {high:.3g} radians"
            )


def _placed(place: Place) -> dict[str, str]:
    quaternion = np.zeros(4)
    mujoco.mju_mat2Quat(quaternion, place.rotation.flatten())
    return {"pos": _text(place.shift), "quat": _text(quaternion)}


def _text(values: ArrayLike, decimals: int = 7) -> str:
    return " ".join(f"{x:.7g}" for x in np.round(np.atleast_1d(values), decimals) + 0.0)
