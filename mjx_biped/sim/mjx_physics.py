"""MJX under `vmap`: the physics stays on the device."""

import contextlib
import io
import sys
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from biped_runtime.interface import Array
from mjx_biped.sim.physics import Inputs, Motion, Outcome

# MJX spends seconds importing Warp if it can, and prints if it cannot. So Warp is hidden from it,
# unless the Warp back end has already imported it.
_modules: dict[str, Any] = sys.modules
_modules.setdefault("warp", None)
with contextlib.redirect_stdout(io.StringIO()):
    from mujoco import mjx
if _modules["warp"] is None:
    del _modules["warp"]

warnings.filterwarnings("ignore", category=FutureWarning, module="mujoco.mjx")  # its use of NumPy

LINE_SEARCH_ITERATIONS = 6


class MjxPhysics:
    def __init__(self, model: mujoco.MjModel, sole_sites: np.ndarray, iterations: int) -> None:
        on_device, self.blank = self._put(model)
        self.model = on_device.tree_replace(
            {"opt.iterations": iterations, "opt.ls_iterations": LINE_SEARCH_ITERATIONS}
        )
        self._sole_sites = sole_sites

    def _put(self, model: mujoco.MjModel) -> tuple[mjx.Model, mjx.Data]:
        return mjx.put_model(model, impl="jax"), mjx.make_data(model, impl="jax")

    def _gave_up(self, data: mjx.Data) -> Array:
        return jnp.bool_(False)

    def load(self, fields: dict[str, Array]) -> dict[str, Array]:
        return fields

    def start(
        self, fields: dict[str, Array], draw: Array, motion: Motion, inputs: Inputs
    ) -> tuple[Outcome, Array]:
        drawn = {name: rows[draw] for name, rows in fields.items()}
        # A GPU's default TF32 products are too coarse for the solver.
        with jax.default_matmul_precision("highest"):
            return jax.vmap(self._step)(drawn, motion, inputs), jnp.int32(0)

    def finish(self, pending: Outcome, after: Array) -> Outcome:
        return pending

    def _step(self, fields: dict[str, Array], motion: Motion, inputs: Inputs) -> Outcome:
        model, soles = self.model.replace(**fields), self._sole_sites
        blank = self.surrounded(inputs)

        def substep(motion: Motion, ctrl: Array) -> tuple[Motion, Any]:
            data = blank.replace(
                qpos=motion.qpos, qvel=motion.qvel, qacc_warmstart=motion.warmstart, ctrl=ctrl
            )
            data = mjx.step(model, data)
            seen = data.qvel[:6], data.site_xpos[soles], data.site_xmat[soles], data.actuator_force
            moved = Motion(data.qpos, data.qvel, data.qacc_warmstart)
            return moved, (*seen, data.sensordata, self._gave_up(data))

        motion, (twists, *seen, gave_up) = jax.lax.scan(substep, motion, inputs.setpoints)
        return Outcome._make([motion, twists, *(x[-1] for x in seen), gave_up.any()])

    def surrounded(self, inputs: Inputs) -> mjx.Data:
        """Blank data, but for one robot's ground and the force on it."""
        return self.blank.replace(
            qfrc_applied=self.blank.qfrc_applied.at[:3].set(inputs.force),
            mocap_pos=inputs.ground[:, :3],
            mocap_quat=inputs.ground[:, 3:],
        )
