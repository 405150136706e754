"""Finds the two legs and the torso between them, and which way the robot stands and faces."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

from mjx_biped.errors import UserError, unknown
from mjx_biped.importing.source import Source, span_m
from mjx_biped.sim import skeleton as tree
from mjx_biped.sim.skeleton import Skeleton, unit

AXES = np.concatenate([np.eye(3), -np.eye(3)])
MISMATCH = 0.15  # most that two legs' masses or lengths differ by, over their sum
UP_IS_Z = 0.55  # how much custom weighs, in leg lengths, against the way that the legs point
MOST_LIMBS = 60  # fingers count too
SNAP_COS = np.cos(np.radians(20))


class Limbs(NamedTuple):
    torso: str
    ends: tuple[str, str]


def find_legs(source: Source, feet: tuple[str, str] | None) -> Limbs:
    """Of the limbs that come in pairs, legs are the long, heavy ones, and most often the lowest."""
    skeleton = source.skeleton
    if feet:
        for name in set(feet) - skeleton.keys():
            raise unknown("link", name, skeleton)
        if torso := _middle(skeleton, *feet):
            return Limbs(torso, feet)
        raise _unmatched(source, feet)

    joints = Counter(
        tree.carrier(skeleton, link)
        for name in tree.hinges(skeleton)
        for link in (name, skeleton[name].parent or "")
    )
    tips = [name for name, count in joints.items() if count == 1]
    if not 2 <= len(tips) <= MOST_LIMBS:
        raise UserError(
            f"its hinges make {len(tips)} limbs; name the last link of each leg with --feet"
        )
    middle_z = tree.centre_of_mass(skeleton, tree.pose(skeleton, {}))[2]
    masses = tree.rigid_masses(skeleton)
    robot_m, scores = span_m(skeleton), {}
    for ends in itertools.combinations(tips, 2):
        if (torso := _middle(skeleton, *ends)) is None:
            continue
        hung = tree.hung_from(skeleton, torso)
        # Link by link, or else a foot and a hand can balance about the waist.
        chains = [tree.hinges(hung, tree.lineage(hung, end)) for end in ends]
        kg = np.array([[masses[tree.carrier(skeleton, link)] for link in x] for x in chains])
        length_m = np.array([_measure(hung, end)[1] for end in ends])
        if all(np.ptp(x, axis=0).sum() < MISMATCH * x.sum() for x in (kg, length_m)):
            lowness = (middle_z - sum(skeleton[end].centre[2] for end in ends) / 2) / robot_m
            likeness = MISMATCH * kg.sum() - np.ptp(kg, axis=0).sum()  # grows with mass, too
            scores[Limbs(torso, ends)] = likeness * length_m.sum() * np.exp(2 * lowness)

    # A pair of arms must not pass for the legs just because the legs do not match.
    best = max(scores, key=lambda limbs: scores[limbs], default=None)
    hung = tree.hung_from(skeleton, best.torso if best else joints.most_common(1)[0][0])
    heft = {tip: np.prod(_measure(hung, tip)) for tip in tips}
    others = sorted(set(tips) - set(best.ends if best else ()), key=lambda tip: (-heft[tip], tip))
    if not best or (len(others) > 1 and _outdo(hung, others[:2], best.ends[0])):
        raise _unmatched(source, (others[0], others[1]))
    alike = [tip for tip in others if abs(heft[tip] / heft[best.ends[0]] - 1) < 0.05]
    if (
        len(alike) > 1
        and np.ptp([skeleton[x].centre[2] for x in (*alike, *best.ends)]) < 0.05 * robot_m
    ):
        raise UserError(f"it has more than two legs: they end in {', '.join([*best.ends, *alike])}")
    return best


def _measure(skeleton: Skeleton, end: str) -> tuple[float, float]:
    """The mass and length of the limb from the root to `end`."""
    chain = tree.hinges(skeleton, tree.lineage(skeleton, end))
    links = tree.subtree(skeleton, next(iter(chain), end))
    steps = np.diff([hinge.anchor for hinge in chain.values()] + [skeleton[end].centre], axis=0)
    return sum(skeleton[link].mass for link in links), float(np.linalg.norm(steps, axis=1).sum())


def _outdo(skeleton: Skeleton, tips: list[str], end: str) -> bool:
    """Whether both `tips` have limbs of their own with far more to them, and reach lower."""
    fork = [
        link for link in tree.lineage(skeleton, tips[0]) if link in tree.lineage(skeleton, tips[1])
    ]
    hung, ours = tree.hung_from(skeleton, fork[-1]), np.prod(_measure(skeleton, end))
    lower = all(skeleton[tip].centre[2] < skeleton[end].centre[2] for tip in tips)
    return lower and all(np.prod(_measure(hung, tip)) > 2 * ours for tip in tips)


def _unmatched(source: Source, ends: tuple[str, str]) -> UserError:
    return UserError(
        f"the limbs that end in '{ends[0]}' and '{ends[1]}' do not match; two legs need the same "
        "joints, masses and lengths"
        + "".join(f", and '{joint}' is not a hinge" for joint in source.locked.values())
    )


def _middle(skeleton: Skeleton, one: str, other: str) -> str | None:
    """The link with as many hinges on its way to `one` as to `other`."""
    hung = tree.hung_from(skeleton, one)
    turned = list(tree.hinges(hung, tree.lineage(hung, other)))
    if len(turned) % 2 or len(turned) < 4:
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
    for hip, chain, top in zip(hips, chains, tops, strict=True):  # CAD anchors anywhere on an axis
        hip += chain[top].axis * (chain[top].axis @ (skeleton[top].centre - hip))
    across = unit(hips[1] - hips[0])
    nearest = AXES[(AXES @ across).argmax()]
    across = nearest if nearest @ across > SNAP_COS else across
    up = np.array(given)
    if given is None:
        ankles = np.mean([[*chain.values()][-1].anchor for chain in chains], axis=0)
        places = tree.pose(skeleton, {})
        legs = {link for top in tops for link in tree.subtree(skeleton, top)}
        upper = tree.centre_of_mass(skeleton, {n: p for n, p in places.items() if n not in legs})
        leg_m = np.linalg.norm(hips.mean(0) - ankles) + 1e-9
        wanted = (upper - ankles) / leg_m + [0, 0, UP_IS_Z]
        up = AXES[(AXES @ (wanted - across * (wanted @ across))).argmax()]
    if abs(up @ across) > 0.5:
        raise UserError(f"the hips of '{ends[0]}' and '{ends[1]}' are not side by side; check --up")
    up = unit(up - across * (up @ across))
    return np.array([np.cross(across, up), across, up])
