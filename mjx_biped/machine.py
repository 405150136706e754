"""Sets JAX and MuJoCo up for this machine. Call `prepare` before either is imported."""

import os

import platformdirs
import psutil


def cores() -> int:
    """Physical cores that this process may use."""
    physical = psutil.cpu_count(logical=False) or 1
    process = psutil.Process()
    return (
        min(physical, len(process.cpu_affinity())) if hasattr(process, "cpu_affinity") else physical
    )


def learner_threads() -> int:
    """Small products gain little from more threads, and the physics can use the other cores."""
    return min(max(1, cores() // 2), 4)


def physics_threads() -> int:
    return max(1, cores() - learner_threads())


def prepare(cpu_only: bool = False, opengl: str = "disable") -> None:
    """`cpu_only` leaves an accelerator's memory to a training run."""
    os.environ["MUJOCO_GL"] = opengl  # one that is wrong for this machine stops MuJoCo's import
    if cpu_only:
        os.environ["JAX_PLATFORMS"] = "cpu"
    defaults = {
        "JAX_COMPILATION_CACHE_DIR": platformdirs.user_cache_dir("mjx-biped"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
        "PJRT_NPROC": str(learner_threads()),
        "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin on the cores that the physics needs
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
