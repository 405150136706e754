"""Every guess about how a model is a biped, gathered into a robot file's `[layout]`."""

from typing import NamedTuple

import numpy as np

from mjx_biped.errors import UserError
from mjx_biped.importing import limbs, soles, stance
from mjx_biped.importing.legs import Angles, Leg, length_m, study_leg
from mjx_biped.importing.source import Source
from mjx_biped.settings.base import Table, check
from mjx_biped.settings.robot import Layout
from mjx_biped.sim import skeleton as tree
from mjx_biped.sim.assembly import axes
from mjx_biped.sim.skeleton import Place

STOCK_LEG_M = 0.21069  # of biped.xml, by `length_m`
SIZES = 0.1, 20
TORSO_HEIGHTS = 1.0, 1.4, 1.7  # in leg lengths: least, the stock robot's, most
SMALLEST_SOLE = 0.04  # of the leg's length: the side of the square that stands for a tip


class Hints(NamedTuple):
    """Guesses that the others rest on, where the user knows better."""

    feet: tuple[str, str] | None = None
    forward: list[float] | None = None
    up: list[float] | None = None


def infer(source: Source, hints: Hints) -> tuple[Layout, float]:
    """Also returns the legs' length. The source is left hanging from its torso."""
    torso, ends = limbs.find_legs(source, hints.feet)
    above = tree.lineage(source.skeleton, torso)
    source.locked = {  # hanging reverses the joints above the torso
        source.skeleton[link].parent or "" if link in above else link: joint
        for link, joint in source.locked.items()
    }
    skeleton = source.skeleton = tree.hung_from(source.skeleton, torso)
    limbs.refuse_mechanisms(source, ends)
    facing, legs = _face(source, ends, hints)
    leg_m = float(np.mean([length_m(leg, facing) for leg in legs]))
    if not SIZES[0] <= leg_m / STOCK_LEG_M <= SIZES[1]:
        low, high = np.multiply(SIZES, STOCK_LEG_M)
        raise UserError(
            f"the leg of '{legs[0].foot}' is {leg_m:.3g} m long, and from {low:.2f} to "
            f"{high:.1f} m can be imported; lengths must be in metres"
        )

    zero = legs[0].zero | legs[1].zero
    standing = stance.stand(skeleton, legs, facing, _held_pose(source, zero))
    standing = {name: round(angle, 4) + 0.0 for name, angle in standing.items()}
    places = tree.pose(skeleton, standing, facing)
    roles = {leg.hinge(role).name: role for leg in legs for role in leg.roles}
    joints: Table = {}
    for hinge in tree.hinges(skeleton).values():
        driven = hinge.name in source.drives and hinge.name not in source.mimics
        role = roles.get(hinge.name, "held" if driven else "fixed")
        joints[hinge.name] = {"role": role, "stand_rad": standing[hinge.name]}
        if hinge.name in roles and abs(zero.get(hinge.name, 0)) > 1e-3:
            joints[hinge.name]["zero_rad"] = round(zero[hinge.name], 4)
    floor_z = min(places[leg.foot].of(leg.points)[:, 2].min() for leg in legs)
    _check_the_rest(source, legs, places, floor_z - 0.02 * leg_m)
    source.note("The file gives these no actuator", sorted(roles.keys() - source.drives.keys()))
    found = {leg.foot: _sole(leg, places[leg.foot], leg_m) for leg in legs}
    crosswise = [
        foot for foot, sole in found.items() if sole["size_m"][1] > 1.5 * sole["size_m"][0]
    ]
    source.note("Wider than they are long; check their meshes in the picture", crosswise)
    table = {
        "torso": torso,
        "origin_m": _rounded(_origin(source, legs, facing, leg_m)),
        "forward": _rounded(facing.rotation[0]),
        "up": _rounded(facing.rotation[2]),
        "soles": found,
        "joints": joints,
    }
    return check(Layout, table), leg_m


def _face(source: Source, ends: tuple[str, str], hints: Hints) -> tuple[Place, stance.Legs]:
    """The turn that makes the robot face +x, and its left and right legs."""
    ahead, _, up = limbs.find_axes(source.skeleton, ends, hints.up)
    facing = Place(axes(ahead, up))
    chains = [tree.hinges(source.skeleton, tree.lineage(source.skeleton, end)) for end in ends]
    in_legs = {hinge.name for chain in chains for hinge in chain.values()}
    # One motor for two leg joints, as in a NAO's hips, cannot walk them separately.
    followers = in_legs & source.mimics.keys()
    rigid = followers | {source.mimics[name].leader for name in followers}
    one, other = (study_leg(source, end, facing, rigid) for end in ends)
    legs = stance.prefer_own_zero((other, one), facing)  # `find_axes` has y toward the second
    if hints.forward is None:
        custom = ahead @ [0.8, -0.01, 0.01]  # most files face +x; CAD's front is -y or +z
        evidence = stance.forwardness(legs[0], facing) + custom
        if abs(evidence) < 0.7:
            source.notes.append("Its shape says little of which way it faces; see --forward")
    elif abs(evidence := float(ahead @ hints.forward)) < 0.5:
        raise UserError("--forward must be at right angles to up, and to the line between the hips")
    return (facing, legs) if evidence > 0 else (Place(axes(-ahead, up)), (legs[1], legs[0]))


def _held_pose(source: Source, zero: Angles) -> Angles:
    """As the file draws each joint, or as near as its range allows."""
    hinges = {hinge.name: hinge for hinge in tree.hinges(source.skeleton).values()}
    angles = {name: zero.get(name, 0.0) for name in hinges}
    for name in sorted(hinges, key=lambda name: name in source.mimics):
        if mimic := source.mimics.get(name):
            angles[name] = mimic.factor * angles.get(mimic.leader, 0.0) + mimic.offset_rad
        angles[name] = float(np.clip(angles[name], *hinges[name].limits))
    return angles


def _check_the_rest(
    source: Source, legs: stance.Legs, places: dict[str, Place], floor_z: float
) -> None:
    """What hangs below the soles may be the true legs, and what branches from a leg a linkage."""
    skeleton = source.skeleton
    tops = [leg.roles["hip_pitch"] for leg in legs]
    leg_kg = sum(skeleton[link].mass for link in tree.subtree(skeleton, tops[0]))
    below = [
        name
        for name in source.shapes
        if places[name].of(source.points([name]))[:, 2].min() < floor_z
    ]
    if sum(skeleton[name].mass for name in below) > leg_kg:
        raise UserError(
            f"the only matching limbs end in '{legs[0].foot}' and '{legs[1].foot}', but "
            f"'{below[-1]}' is lower; the two legs need the same joints, or give --feet or --up"
        )
    source.note("These reach below the soles; raise them with stand_rad", below)
    known = {link for leg in legs for link in (*leg.chain, *tree.subtree(skeleton, leg.foot))}
    hanging = [link for top in tops for link in tree.subtree(skeleton, top) if link not in known]
    names = [hinge.name for hinge in tree.hinges(skeleton, hanging).values()]
    chains = [(leg, link) for leg in legs for link in tree.hinges(leg.chain).items()]
    spare = [hinge.name for leg, (link, hinge) in chains if link not in leg.roles.values()]
    source.note("These leg joints have no role in the gait, and are made rigid", spare)
    source.note("These branch from a leg and are made rigid; no linkage is simulated", names)


def _origin(source: Source, legs: stance.Legs, facing: Place, leg_m: float) -> np.ndarray:
    """The torso link's own origin, unless that lies far off, as it often does in CAD."""
    hips = [leg.anchor("hip_pitch", tree.pose(leg.chain, leg.zero, facing)) for leg in legs]
    middle = np.mean(hips, axis=0)
    own = next(iter(source.skeleton.values())).origin
    x, y, z = (facing.of(own) - middle) / leg_m + [0, 0, 1]
    if abs(x) < 0.3 and abs(y) < 0.02 and TORSO_HEIGHTS[0] - 1e-3 <= z <= TORSO_HEIGHTS[2]:
        return own
    return facing.inverse().of(middle + [0, 0, (TORSO_HEIGHTS[1] - 1) * leg_m])


def _sole(leg: Leg, place: Place, leg_m: float) -> Table:
    centre, size = soles.rectangle(place.of(leg.points))
    return {
        "centre_m": _rounded(place.inverse().of(centre)),
        "normal": _rounded(place.rotation[2]),
        "size_m": _rounded(np.maximum(size, SMALLEST_SOLE * leg_m)),
    }


def _rounded(vector: np.ndarray) -> list[float]:
    return (vector.round(4) + 0.0).tolist()
