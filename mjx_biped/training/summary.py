"""`summary.json`: what was run, on what, and how it ended."""

import json
import platform
import resource
import sys
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

from biped_runtime.header import Verdict
from mjx_biped import run_folder
from mjx_biped.settings.config import Config

VERSION = 1
PACKAGES = ("mjx-biped", "jax", "jaxlib", "mujoco", "mujoco-mjx", "flax", "optax", "numpy")


class Summary(TypedDict):
    status: str  # finished, interrupted, pruned or diverged
    device: str
    steps: int
    nan_resets: int
    policy_steps: int | None
    timings_s: dict[str, float]
    verdict: Verdict | None


def peak_memory_mb() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit // 2**20


def write(folder: Path, config: Config, facts: Summary) -> Summary:
    summary = {
        "version": VERSION,
        **config.model_dump(include={"task", "algo", "seed", "backend", "tier"}),
        "versions": {"python": platform.python_version(), **{x: version(x) for x in PACKAGES}},
        "peak_memory_mb": peak_memory_mb(),
        **facts,
    }
    run_folder.write_whole(folder / run_folder.SUMMARY, json.dumps(summary, indent=2) + "\n")
    return facts
