"""Fills in the settings that follow the hardware, and refuses those that cannot fit."""

from typing import NamedTuple

import jax
import psutil

from mjx_biped import machine
from mjx_biped.errors import UserError
from mjx_biped.settings.base import check, merge
from mjx_biped.settings.config import Config
from mjx_biped.settings.presets import sizes

GIB = 2**30
REPLAY_SHARE = 0.7  # of the memory; the rest is for the physics, the networks and compilation


class Device(NamedTuple):
    name: str
    accelerated: bool
    memory_bytes: int

    def __str__(self) -> str:
        return f"{self.name}, {self.memory_bytes / GIB:.0f} GB"


def find_device() -> Device:
    device = jax.devices()[0]
    if device.platform == "cpu":
        return Device(f"CPU, {machine.cores()} cores", False, psutil.virtual_memory().total)
    limit = (device.memory_stats() or {}).get("bytes_limit", 3 * GIB)
    return Device(device.device_kind, True, limit)


def fit(config: Config, device: Device) -> Config:
    """The same config with nothing left open."""
    if not device.accelerated:
        tier = "cpu"
    else:
        tier = "large_gpu" if device.memory_bytes > 10 * GIB else "small_gpu"
    table = merge(sizes(config.task, config.algo, tier), config.table())
    if config.minutes:
        del table["steps"]
    if config.backend == "auto":
        table["backend"] = "mjx" if device.accelerated else "cpu"
    loop, chosen = table["loop"], config.loop.replay_size
    least = loop["num_envs"] * (loop["warmup_steps"] + config.agent.n_step + config.env.history + 1)
    if chosen and chosen < least:
        raise UserError(
            f"replay_size = {chosen} is too small: these settings need at least {least}"
        )
    if not chosen:
        loop["replay_size"] = max(min(loop["replay_size"], table.get("steps", 2**53)), 2 * least)
    return check(Config, table)


def check_replay_fits(transitions: int, bytes_each: int, device: Device) -> None:
    most = min(int(REPLAY_SHARE * device.memory_bytes / bytes_each), 2**31 - 1)
    if transitions > most:
        needed = transitions * bytes_each / GIB
        raise UserError(
            f"replay of {transitions:,} transitions needs {needed:,.1f} GB, "
            f"too much for this device ({device}); use --replay-size {most} or less"
        )
