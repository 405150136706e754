"""MJX's Warp implementation. Import this before MJX, which otherwise loads without Warp."""

from mjx_biped.errors import UserError

try:
    import warp
except ImportError as error:
    raise UserError(
        "--backend warp needs the warp extra; to install it, run: "
        ".venv/bin/uv pip install --editable '.[warp]'"
    ) from error

import jax
import mujoco
import numpy as np

from biped_runtime.interface import Array
from mjx_biped.sim.mjx_physics import MjxPhysics, mjx

CONTACTS_A_PAIR = 4  # a box on the floor has the most
ROWS_A_CONTACT = 4  # the sides of its friction pyramid
ROWS_A_JOINT = 2  # its limit and its dry friction


class WarpPhysics(MjxPhysics):
    def __init__(
        self, model: mujoco.MjModel, sole_sites: np.ndarray, iterations: int, robots: int
    ) -> None:
        if model.nsensor:  # MJX 4.2 overflows a 32-bit mask of sensor types on the way to Warp
            raise UserError("--backend warp cannot simulate the foot_ inputs; use mjx or cpu")
        self._robots = robots
        super().__init__(model, sole_sites, iterations)

    def _put(self, model: mujoco.MjModel) -> tuple[mjx.Model, mjx.Data]:
        from mujoco.mjx import warp as mjx_warp

        if not mjx_warp.WARP_INSTALLED:
            raise UserError("the mjx back end was loaded first; run warp in a process of its own")
        warp.config.log_level = warp.LOG_WARNING  # or it prints a line for every kernel
        flags = mjx_warp.mjwp_types.OverflowType
        self._fatal = int(flags.ALL & ~(flags.ITERATIONS | flags.LS_ITERATIONS))
        # Within a loop XLA moves its buffers, and each move would record the CUDA graph again.
        on_gpu = jax.default_backend() == "gpu"
        mode = mjx_warp.types.GraphMode.WARP_STAGED if on_gpu else None
        on_device = mjx.put_model(model, impl="warp", graph_mode=mode)
        boxes = model.geom_type[model.pair_geom2] == mujoco.mjtGeom.mjGEOM_BOX
        contacts = int(np.where(boxes, CONTACTS_A_PAIR, 1).sum()) + 1  # parallel bumpers make two
        blank = mjx.make_data(
            model,
            impl="warp",
            naconmax=contacts * self._robots,
            njmax=ROWS_A_CONTACT * contacts + ROWS_A_JOINT * model.nu,
        )
        return on_device.tree_replace({"opt._impl.warn_overflow": 0}), blank

    def _gave_up(self, data: mjx.Data) -> Array:
        """Warp drops the contacts that it has no room for, and only these flags tell."""
        return data._impl.overflow & self._fatal != 0
