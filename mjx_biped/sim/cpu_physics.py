"""C MuJoCo's threaded batch, called from compiled JAX code."""

import itertools
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import batch

from biped_runtime.interface import Array
from mjx_biped.sim.physics import Inputs, Motion, Outcome

RECORDED = ("qvel", "site_xpos", "site_xmat", "actuator_force", "sensordata")


class CpuPhysics:
    """Each callback passes one packed array, because JAX charges for every argument."""

    def __init__(
        self,
        model: mujoco.MjModel,
        sole_sites: np.ndarray,
        robots: int,
        substeps: int,
        threads: int,
    ) -> None:
        mujoco.set_mju_user_warning(lambda _: None)  # counted below; MuJoCo would write a log file
        self._batch = batch.Batch(model, robots, nthread=threads)
        self._sole_sites, self._substeps = sole_sites, substeps
        self._fields: dict[str, np.ndarray] = {}
        self._draw = np.full(robots, -1)
        self._worker = ThreadPoolExecutor(1)
        self._running: Future[np.ndarray] = Future()
        self._records: dict[str, np.ndarray] = {}
        nq, nv, nu = model.nq, model.nv, model.nu
        ends_in = itertools.accumulate([0, 1, nq, nv, nv, substeps * nu, 3, 7 * model.nmocap])
        self._columns_in = [slice(*ends) for ends in itertools.pairwise(ends_in)]
        self._shapes_out = [(nq,), (nv,), (nv,), (substeps, 6), (2, 3), (2, 3, 3), (nu,)]
        self._shapes_out += [(model.nsensordata,), ()]
        self._ends_out = np.cumsum([int(np.prod(shape)) for shape in self._shapes_out])

    def load(self, fields: dict[str, Array]) -> dict[str, Array]:
        self._fields = fields
        self._draw[:] = -1
        return {}

    def start(
        self, fields: dict[str, Array], draw: Array, motion: Motion, inputs: Inputs
    ) -> tuple[Array, Array]:
        columns = [x.reshape(len(x), x[0].size) for x in (jnp.float32(draw), *motion, *inputs)]
        zero = jax.ShapeDtypeStruct((), jnp.int32)
        started = jax.pure_callback(self._submit, zero, jnp.concatenate(columns, axis=1))
        return started, started

    def finish(self, pending: Array, after: Array) -> Outcome:
        robots = len(self._draw)
        shape = jax.ShapeDtypeStruct((robots, self._ends_out[-1]), jnp.float32)
        packed = jax.pure_callback(lambda _: self._running.result(), shape, pending + after)
        columns = jnp.split(packed, self._ends_out[:-1], axis=1)
        parts = [x.reshape(robots, *s) for x, s in zip(columns, self._shapes_out, strict=True)]
        return Outcome._make([Motion(*parts[:3]), *parts[3:-1], parts[-1] > 0])

    def _submit(self, packed: Array) -> np.int32:
        self._running = self._worker.submit(self._step, np.array(packed))
        return np.int32(0)

    def _step(self, packed: np.ndarray) -> np.ndarray:
        sims, robots = self._batch, len(packed)
        draw, sims.qpos, sims.qvel, sims.qacc_warmstart, setpoints, force, ground = (
            packed[:, columns] for columns in self._columns_in
        )
        sims.qfrc_applied[:, :3] = force
        if ground.size:
            sims.mocap_pos, sims.mocap_quat = np.split(ground.reshape(robots, -1, 7), [3], axis=2)
        changed = np.flatnonzero(draw[:, 0] != self._draw)
        if changed.size:
            self._draw[changed] = drawn = draw[changed, 0].astype(int)
            for name, rows in self._fields.items():
                sims.expand(name)[changed] = rows[drawn]

        sims.warning[:] = 0
        control = setpoints.reshape(robots, self._substeps, -1)
        failed = np.zeros(robots, bool)
        if not self._records:  # allocated here, so that they exist even if the first step fails
            blank = sims.rollout(self._substeps, record=RECORDED, ids=[])
            self._records = {k: np.zeros((robots, *x.shape[1:])) for k, x in blank.items()}
        try:
            sims.rollout(self._substeps, control, record=RECORDED, out=self._records)
        except batch.SimulationError as error:
            failed[error.ids] = True
        qvel, position, rotation, torque, sensed = (self._records[name] for name in RECORDED)
        columns = [
            sims.qpos,
            sims.qvel,
            sims.qacc_warmstart,
            qvel[..., :6],
            position[:, -1, self._sole_sites],
            rotation[:, -1, self._sole_sites],
            torque[:, -1],
            sensed[:, -1],
            # MuJoCo silently resets a state that blows up; only its warnings tell.
            failed | sims.warning[..., 1].any(axis=1),
        ]
        return np.concatenate([x.reshape(robots, -1) for x in columns], axis=1, dtype=np.float32)
