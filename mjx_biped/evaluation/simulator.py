"""Robots in C MuJoCo that ordinary Python code can drive, one control step at a time."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from biped_runtime import Policy
from biped_runtime.interface import Array
from mjx_biped.machine import cores
from mjx_biped.settings.base import check
from mjx_biped.settings.robot import Robot
from mjx_biped.settings.task import Randomization
from mjx_biped.sim import soles
from mjx_biped.sim.contacts import Contacts
from mjx_biped.sim.draws import Pool
from mjx_biped.sim.plant import Body, Plant, Setup, readings
from mjx_biped.tasks import gait, rewards
from mjx_biped.tasks.gait import Gait, Step

START_NOISE_RAD = 0.002  # enough to make identical robots' episodes differ
LONGEST_DELAY_S = 0.2


class Controller(Protocol):
    """Like `Policy`: readings have one row a robot, and so do the joint targets."""

    def reset(self) -> None: ...

    def step(self, readings: Mapping[str, Any]) -> Array: ...


class Rig(NamedTuple):
    """The physics to judge on."""

    timestep_s: float = 0.002
    contacts: Contacts = Contacts("boxes")
    backend: str = "cpu"


class Frame(NamedTuple):
    """What a judge sees of a control step; a recording has a time axis, then a robot axis."""

    qpos: Array
    qvel: Array
    targets: Array
    torque: Array
    sole_position: Array
    velocity: Array  # forward, sideways and turning, in the torso's frame
    clearance: Array
    touching: Array
    landed: Array
    feet_gap: Array
    fallen: Array  # in this step or an earlier one
    points: Array  # the task's published reward, if it has one


def robot_of(policy: Policy) -> Robot:
    return check(Robot, policy.about["robot"], "the policy's robot")


class Simulator:
    """Call `reset`, then alternate `readings` and `step`."""

    def __init__(
        self, robot: Robot, control_hz: int, robots: int, rig: Rig = Rig(), task: str = "walk"
    ) -> None:
        substeps = max(1, round(1 / (control_hz * rig.timestep_s)))
        setup = Setup(robots, control_hz, substeps, LONGEST_DELAY_S, rig.backend, rig.contacts)
        self.plant = Plant(robot, setup._replace(threads=min(cores(), robots)))
        self.anatomy, self.dt_s, self.robots = self.plant.anatomy, self.plant.dt_s, robots
        self._reward = rewards.published(task)
        self._stand, self._advance = jax.jit(self._standing), jax.jit(self._stepped)

    def reset(self, ranges: Randomization, seed: int, plots: Array = 0) -> None:
        """Draws new robots, standing in their home pose on `plots`. `pool` has their figures."""
        self.pool = self.plant.draw(ranges, self.robots, seed)
        cpu = jax.devices("cpu")[0]
        self._pool = jax.device_put(self.plant.load(self.pool), cpu)
        self._state = self._stand(self._pool, seed, np.full(self.robots, plots, np.int32))

    @property
    def ground(self) -> np.ndarray:
        """The poses of the bodies that carry uneven ground: (robots, bodies, 7)."""
        footing = self._state[0].footing
        return np.asarray(footing.poses) if footing else np.zeros((self.robots, 0, 7))

    def readings(self) -> dict[str, np.ndarray]:
        """All that `Policy.step` can take but the command, and the raw `accelerometer`."""
        body = self._state[0]
        return readings(jax.tree.map(np.asarray, body._replace(pipeline=None, warmstart=None)))

    def step(
        self, targets: Array, command: Array = 0.0, push: Array = 0.0, force: Array = 0.0
    ) -> Frame:
        """`push` and `force` are as in `Plant.start`; `command` is only for scoring."""
        columns = (targets, len(self.anatomy.joints)), (command, 3), (push, 2), (force, 3)
        rows = [np.broadcast_to(np.float32(x), (self.robots, size)) for x, size in columns]
        self._state, frame = self._advance(self._pool, self._state, *rows)
        return Frame(*map(np.asarray, frame))

    def record(
        self, controller: Controller, commands: Array, pushes: Array, forces: Array = None
    ) -> Frame:
        """Runs as many steps as `pushes` has rows, or until every robot has fallen."""
        controller.reset()
        frames: list[Frame] = []
        for push, force in zip(
            pushes, np.zeros(len(pushes)) if forces is None else forces, strict=True
        ):
            if frames and frames[-1].fallen.all():
                frames.append(frames[-1])
                continue
            targets = controller.step(self.readings() | {"command": commands})
            frames.append(self.step(targets, commands, push, force))
        return Frame(*map(np.stack, zip(*frames, strict=True)))

    def _standing(self, pool: Pool, seed: Array, plots: Array) -> tuple[Body, Gait, Array]:
        joints_key, key = jax.random.split(jax.random.PRNGKey(seed))
        shape = (self.robots, len(self.anatomy.joints))
        errors = START_NOISE_RAD * jax.random.uniform(joints_key, shape, minval=-1)
        places = jax.random.uniform(jax.random.fold_in(joints_key, 1), (self.robots, 2))
        stand = jax.vmap(functools.partial(self.plant.stand, pool))
        bodies = stand(jnp.arange(self.robots), errors, plots, places)
        return bodies, jax.vmap(lambda body: gait.standing(self.anatomy, body, 1))(bodies), key

    def _stepped(
        self,
        pool: Pool,
        state: tuple[Body, Gait, Array],
        targets: Array,
        command: Array,
        push: Array,
        force: Array,
    ) -> tuple[tuple[Body, Gait, Array], Frame]:
        before, gaits, key = state
        key, noise_key = jax.random.split(key)
        pending = self.plant.start(pool, before, targets, push, force)
        bodies, broken = self.plant.finish(pool, *pending, noise_key)
        bodies, gaits, frame = jax.vmap(self._watch)(before, bodies, gaits, command, broken)
        return (bodies, gaits, key), frame

    def _watch(
        self, before: Body, body: Body, earlier: Gait, command: Array, broken: Array
    ) -> tuple[Body, Gait, Frame]:
        body = jax.tree.map(functools.partial(jnp.where, broken), before, body)
        moved = gait.track(self.anatomy, self.dt_s, earlier, body, command)
        moved = moved._replace(fell=moved.fell | earlier.fell | broken)
        step = Step(body, before, moved, command, None, None, None, self.anatomy, self.dt_s)
        points = jnp.where(earlier.fell, 0.0, rewards.total(self._reward, step))
        known = body._asdict() | moved._asdict() | {"fallen": moved.fell, "points": points}
        return body, moved, Frame(*(known[name] for name in Frame._fields))


def simulator_for(policy: Policy, robots: int, rig: Rig = Rig()) -> Simulator:
    """A compiled simulator of the policy's robot, shared with earlier calls."""
    robot = robot_of(policy).model_dump_json()
    rig = rig._replace(contacts=rig.contacts._replace(sensed=soles.needed(policy.sensors)))
    return _shared(robot, int(policy.control_hz), robots, rig, policy.about["task"])


@functools.lru_cache(maxsize=8)
def _shared(robot: str, control_hz: int, robots: int, rig: Rig, task: str) -> Simulator:
    return Simulator(Robot.model_validate_json(robot), control_hz, robots, rig, task)
