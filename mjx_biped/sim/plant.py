"""A batch of simulated robots as a controller meets them: joint targets in, readings out."""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from biped_runtime.gravity import GRAVITY_M_S2
from biped_runtime.interface import Array
from mjx_biped.settings.robot import Robot
from mjx_biped.settings.task import Randomization
from mjx_biped.sim import footing, imu, land, rotations, servo, soles
from mjx_biped.sim.anatomy import study
from mjx_biped.sim.contacts import Contacts
from mjx_biped.sim.cpu_physics import CpuPhysics
from mjx_biped.sim.draws import Pool, draw_pool
from mjx_biped.sim.model import build_model
from mjx_biped.sim.physics import Inputs, Motion, Outcome, Physics

WILD_SPEED = 1e3  # m/s or rad/s: beyond this the state has blown up, though it is still finite
T = TypeVar("T")


class Body(NamedTuple):
    """One robot's physical state."""

    draw: Array  # its row in the pool
    qpos: Array  # torso position, torso quaternion, joint angles
    qvel: Array  # torso velocity in the world, its spin in its own frame, joint speeds
    warmstart: Array
    rotation: Array  # of the torso, (3, 3)
    sole_position: Array  # (2, 3): left, right
    sole_rotation: Array  # (2, 3, 3)
    torque: Array
    targets: Array  # as the policy last gave them
    pipeline: Array  # pulses on their way to the servos
    imu: imu.Sensed
    errors: Array  # of the readings of the torso's quaternion and its velocity
    footing: footing.Footing | None  # on uneven ground
    loads: soles.Loads | None  # if the soles are sensed

    @property
    def height_m(self) -> Array:
        """Of the torso, above the ground."""
        return self.qpos[2] - (self.footing.torso_m if self.footing else 0)


class Setup(NamedTuple):
    """What a plant's compiled code depends on, apart from the robot."""

    robots: int
    control_hz: int
    substeps: int
    longest_delay_s: float
    backend: str = "cpu"
    contacts: Contacts = Contacts()
    threads: int = 1
    solver_iterations: int = 4


def readings(body: Body) -> dict[str, Array]:
    return {
        "gyro": body.imu.gyro,
        "accelerometer": body.imu.accelerometer,
        "gravity": body.imu.gravity,
        "joint_positions": body.qpos[..., 7:],
        "joint_velocities": body.qvel[..., 6:],
        "torso_position": body.qpos[..., :3],
        "torso_quaternion": body.qpos[..., 3:7] + body.errors[..., :4],
        "torso_velocity": body.qvel[..., :3] + body.errors[..., 4:],
        **(body.loads._asdict() if body.loads else {}),
    }


def pick(rows: T, index: Array) -> T:
    return jax.tree.map(lambda x: x[index], rows)


class Plant:
    def __init__(self, robot: Robot, setup: Setup) -> None:
        self.robot, self.setup = robot, setup
        self.dt_s = 1 / setup.control_hz
        self._physics_dt_s = self.dt_s / setup.substeps
        self.model = build_model(robot, self._physics_dt_s, setup.contacts)
        self.anatomy = study(robot, self.model)
        self.land, sites = setup.contacts.land, self.anatomy.sole_sites
        self.physics: Physics
        if setup.backend == "cpu":
            self.physics = CpuPhysics(
                self.model, sites, setup.robots, setup.substeps, setup.threads
            )
        elif setup.backend == "warp":
            from mjx_biped.sim.warp_physics import WarpPhysics  # an extra

            self.physics = WarpPhysics(self.model, sites, setup.solver_iterations, setup.robots)
        else:
            from mjx_biped.sim.mjx_physics import MjxPhysics  # slow to import

            self.physics = MjxPhysics(self.model, sites, setup.solver_iterations)

    def draw(self, ranges: Randomization, size: int, seed: int) -> Pool:
        pool = draw_pool(self.robot, self.model, self.anatomy, ranges, size, seed)
        return pool._replace(heights=land.heights(self.land) if self.land else None)

    def load(self, pool: Pool) -> Pool:
        """Makes `pool` the one in use, and returns it in the form that the other methods take."""
        return jax.device_put(pool._replace(model=self.physics.load(pool.model)))

    def stand(
        self, pool: Pool, draw: Array, joint_errors: Array, plot: Array = 0, dice: Array = 0.5
    ) -> Body:
        """One robot at rest in its home pose. On uneven ground, `dice` say where on the `plot`."""
        anatomy, nv = self.anatomy, self.model.nv
        home = jnp.asarray(anatomy.home_pose, jnp.float32)
        pulses = servo.pipeline_length(self.setup.longest_delay_s, self.dt_s)
        unloaded = soles.Loads(jnp.zeros(2), jnp.zeros(6), jnp.zeros(4))
        body = Body(
            draw=draw,
            qpos=jnp.concatenate([jnp.float32(anatomy.home_qpos[:7]), home + joint_errors]),
            qvel=jnp.zeros(nv),
            warmstart=jnp.zeros(nv),
            rotation=jnp.eye(3),
            sole_position=jnp.asarray(anatomy.home_soles, jnp.float32),
            sole_rotation=jnp.asarray(np.stack([np.eye(3)] * 2), jnp.float32),
            torque=jnp.zeros_like(home),
            targets=home,
            pipeline=jnp.tile(home, (pulses, 1)),
            imu=imu.at_rest(pick(pool.imu, draw)),
            errors=jnp.zeros(7),
            footing=None,
            loads=unloaded if self.setup.contacts.sensed else None,
        )
        if not self.land:
            return body
        origin = footing.start(self.land, pool.heights, plot, dice, self.corners(body))
        return body._replace(footing=self._footing(pool.heights, origin, body, body))

    def corners(self, body: Body) -> Array:
        return soles.corners(self.anatomy, body.sole_position, body.sole_rotation)

    def start(
        self, pool: Pool, bodies: Body, targets: Array, push: Array, force: Array = 0.0
    ) -> tuple[Any, Array]:
        """Starts a control step. `push` adds to horizontal velocity; `force` is on the torso."""
        servos = pick(pool.servos, bodies.draw)
        pipeline = jax.vmap(servo.send)(servos, bodies.pipeline, targets)
        setpoints = jax.vmap(servo.setpoints, (0, 0, 0, None, None))(
            servos, pipeline, bodies.qpos[:, 7:], self.setup.substeps, self._physics_dt_s
        )
        motion = Motion(bodies.qpos, bodies.qvel.at[:, :2].add(push), bodies.warmstart)
        robots = len(bodies.draw)
        ground = bodies.footing.poses if bodies.footing else jnp.zeros((robots, 0, 7))
        inputs = Inputs(setpoints, jnp.broadcast_to(force, (robots, 3)), ground)
        pending, started = self.physics.start(pool.model, bodies.draw, motion, inputs)
        return (bodies._replace(targets=targets, pipeline=pipeline), pending), started

    def finish(self, pool: Pool, pending: Any, after: Array, key: Array) -> tuple[Body, Array]:
        """The robots after the step, and which of them blew up."""
        bodies, pending = pending
        noise = jax.random.normal(key, (self.setup.robots, *imu.NOISE_SHAPE))
        devices = pick(pool.imu, bodies.draw)
        errors = jax.random.normal(jax.random.fold_in(key, 1), bodies.errors.shape)
        bodies = bodies._replace(errors=devices.state_noise * errors)
        outcome = self.physics.finish(pending, after)
        return jax.vmap(partial(self._settle, pool.heights))(devices, bodies, outcome, noise)

    def _footing(self, heights: Array, origin: Array, before: Body, body: Body) -> footing.Footing:
        assert self.land
        corners = self.corners(body)
        coming = (
            None if self.setup.contacts.soles == "boxes" else 2 * corners - self.corners(before)
        )
        return footing.find(self.land, heights, origin, body.qpos[:3], corners, coming)

    def _settle(
        self, heights: Array, device: imu.Imu, body: Body, outcome: Outcome, noise: Array
    ) -> tuple[Body, Array]:
        qpos, qvel, warmstart = outcome.motion
        rotation = rotations.matrix(qpos[3:7])
        twists = jnp.concatenate([body.qvel[None, :6], outcome.twists])
        position = self.anatomy.imu_position
        sensed = imu.sense(device, body.imu, rotation, twists, position, self._physics_dt_s, noise)
        sane = (jnp.abs(jnp.concatenate([qpos[2:], qvel])) < WILD_SPEED).all()
        moved = body._replace(
            qpos=qpos,
            qvel=qvel,
            warmstart=warmstart,
            rotation=rotation,
            sole_position=outcome.sole_position,
            sole_rotation=outcome.sole_rotation,
            torque=outcome.torque,
            imu=sensed,
        )
        if body.footing:
            moved = moved._replace(footing=self._footing(heights, body.footing.origin, body, moved))
        if body.loads:
            weight_n = GRAVITY_M_S2 * self.model.body_mass.sum()
            poses = outcome.sole_position, outcome.sole_rotation
            moved = moved._replace(loads=soles.loads(outcome.sensordata, *poses, weight_n))
        return moved, outcome.broken | ~sane
