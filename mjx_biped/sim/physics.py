"""The seam between the JAX code and a physics back end. Arrays have one row a robot."""

from typing import Any, NamedTuple, Protocol

from biped_runtime.interface import Array


class Motion(NamedTuple):
    """All that the physics carries between steps, so that a reset needs no forward pass."""

    qpos: Array
    qvel: Array
    warmstart: Array


class Inputs(NamedTuple):
    setpoints: Array  # (substeps, joints)
    force: Array  # on the torso's origin, in the world's frame
    ground: Array  # (bodies, 7): the poses of the ground's bodies; a level floor has none


class Outcome(NamedTuple):
    """As after `mj_step`, soles and torques are those at the start of the last physics step."""

    motion: Motion
    twists: Array  # (substeps, 6): the torso's qvel after each physics step
    sole_position: Array  # (2, 3)
    sole_rotation: Array  # (2, 3, 3)
    torque: Array  # of each actuator, before the joint's damping
    sensordata: Array
    broken: Array  # the engine gave up on this robot


class Physics(Protocol):
    """A step is split in two, so that a CPU can learn while its other cores simulate."""

    def load(self, fields: dict[str, Array]) -> dict[str, Array]:
        """Takes the pool's model fields, and returns those that `start` must be given."""

    def start(
        self, fields: dict[str, Array], draw: Array, motion: Motion, inputs: Inputs
    ) -> tuple[Any, Array]:
        """Starts one control step. Returns it, and a zero that exists once it has started."""

    def finish(self, pending: Any, after: Array) -> Outcome:
        """Waits for the step, but not before `after` has been computed."""
