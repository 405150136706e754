"""Finds the two legs and the torso between them, and which way the robot stands and faces."""

import itertools
from typing import NamedTuple

import numpy as np

from mjx_biped.errors import UserError, unknown
from mjx_biped.importing.source import Source, span_m
from mjx_biped.sim import skeleton as tree
from mjx_biped.sim.skeleton import Skeleton, unit

AXES = np.concatenate([np.eye(3), -np.eye(3)])
MISMATCH = 0.15  # most that two legs' masses or lengths differ by, over their sum
SNAP_COS = np.cos(np.radians(10))


class Limbs(NamedTuple):
    torso: str
    ends: tuple[str, str]


def find_legs(source: Source, feet: tuple[str, str] | None) -> Limbs:
    """Of the limbs that come in pairs, legs are the long, heavy ones, and most often the lowest."""
    skeleton = source.skeleton
    if feet:
        for name in set(feet) - skeleton.keys():
            raise unknown("link", name, skeleton)
        torso = _middle(skeleton, *feet)
        if torso is None:
            raise UserError(f"'{feet[0]}' and '{feet[1]}' do not end two legs with equal joints")
        return Limbs(torso, feet)

    carriers = {name: tree.carrier(skeleton, name) for name in skeleton}
    masses = dict.fromkeys(skeleton, 0.0)
    joints = dict.fromkeys(carriers.values(), 0)
    for name, link in skeleton.items():
        masses[carriers[name]] += link.mass
        if link.hinge and link.parent:
            joints[name] += 1
            joints[carriers[link.parent]] += 1
    tips = [name for name, count in joints.items() if count == 1]
    middle_z = tree.centre_of_mass(skeleton, tree.pose(skeleton, {}))[2]
    robot_m, scores = span_m(skeleton), {}
    for ends in itertools.combinations(tips, 2):
        if (torso := _middle(skeleton, *ends)) is None:
            continue
        hung = tree.hung_from(skeleton, torso)
        chains = [tree.hinges(hung, tree.lineage(hung, end)) for end in ends]
        kg = np.array([[masses[carriers[link]] for link in chain] for chain in chains])
        anchors = np.array([[hinge.anchor for hinge in chain.values()] for chain in chains])
        length_m = np.linalg.norm(np.diff(anchors, axis=1), axis=2).sum(1)
        if all(np.ptp(x, axis=0).sum() < MISMATCH * x.sum() for x in (kg, length_m)):
            lowness = (middle_z - anchors[:, -1, 2].mean()) / robot_m
            scores[Limbs(torso, ends)] = kg.sum() * length_m.sum() * np.exp(2 * lowness)
    if not scores:
        raise UserError(
            f"no two matching legs of hinges among the limbs that end in {', '.join(tips)}"
            + "".join(f"; '{joint}' is not a hinge" for joint in source.locked.values())
        )
    return max(scores, key=lambda limbs: scores[limbs])


def _middle(skeleton: Skeleton, one: str, other: str) -> str | None:
    """The link with as many hinges on its way to `one` as to `other`."""
    hung = tree.hung_from(skeleton, one)
    turned = list(tree.hinges(hung, tree.lineage(hung, other)))
    if len(turned) % 2 or not turned:
        return None
    return tree.carrier(skeleton, turned[len(turned) // 2 - 1])


def refuse_mechanisms(source: Source, ends: tuple[str, ...]) -> None:
    """The skeleton must hang from the torso."""
    for end in ends:
        links = tree.lineage(source.skeleton, end)[1:]
        for name in source.locked.keys() & links:
            raise UserError(f"the leg joint '{source.locked[name]}' is not a hinge")
        moving = tree.hinges(source.skeleton, links)
        leg = tree.subtree(source.skeleton, next(iter(moving)))
        for loop in source.loops:
            if set(loop) & set(leg):
                raise UserError(
                    f"'{loop[0]}' and '{loop[1]}' close a chain in a leg, which cannot be "
                    "imported; export the leg as a serial chain"
                )
        names = {hinge.name for hinge in moving.values()}
        for name, mimic in source.mimics.items():
            if {name, mimic.leader} <= names:
                raise UserError(
                    f"'{name}' mimics '{mimic.leader}' in the same leg, as in a linkage; "
                    "each leg joint needs a servo of its own"
                )


def find_axes(skeleton: Skeleton, ends: tuple[str, str], given: list[float] | None) -> np.ndarray:
    """Rows: forward or backward, sideways, up. Each is an axis of the file's where one is near."""
    chains = [tree.hinges(skeleton, tree.lineage(skeleton, end)) for end in ends]
    tops = [next(iter(chain)) for chain in chains]
    hips = np.array([chain[top].anchor for chain, top in zip(chains, tops, strict=True)])
    first_links = np.array([skeleton[top].centre for top in tops])
    across = unit(np.diff(hips + 0.2 * first_links, axis=0)[0])
    nearest = AXES[(AXES @ across).argmax()]
    across = nearest if nearest @ across > SNAP_COS else across
    up = np.array(given)
    if given is None:
        ankles = np.mean([[*chain.values()][-1].anchor for chain in chains], axis=0)
        places = tree.pose(skeleton, {})
        legs = {link for top in tops for link in tree.subtree(skeleton, top)}
        upper = tree.centre_of_mass(skeleton, {n: p for n, p in places.items() if n not in legs})
        leg_m = np.linalg.norm(hips.mean(0) - ankles)
        wanted = (upper - ankles) / leg_m + [0, 0, 0.3]
        up = AXES[(AXES @ (wanted - across * (wanted @ across))).argmax()]
    if abs(up @ across) > 0.5:
        raise UserError(f"the hips of '{ends[0]}' and '{ends[1]}' are not side by side; check --up")
    up = unit(up - across * (up @ across))
    return np.array([np.cross(across, up), across, up])
