"""How hard the servos work. Currents are shares of one servo's stall current."""

from typing import Any

import numpy as np

from mjx_biped.evaluation.simulator import Frame, Simulator

SUSTAINED_SHARE = 1 / 3  # a rule of thumb for a hobby servo's continuous load
PEAK_PERCENTILE = 99.9


def totals(simulator: Simulator, frames: Frame, counted: np.ndarray) -> dict[str, float]:
    """Over all servos of the `counted` robots."""
    load, drawn = (x[:, counted] for x in simulator.currents(frames))
    return {
        "mean_current": float(drawn.mean()),
        "peak_current": float(np.percentile(drawn, PEAK_PERCENTILE)),
        "heat": float(np.square(load).sum(-1).mean()),
        "jitter_deg": _rms(_jitter_deg(frames, counted)),
    }


def each_joint(simulator: Simulator, frames: Frame, counted: np.ndarray) -> dict[str, Any]:
    stall_nm = simulator.samples.model["actuator_forcerange"][counted, :, 1]
    load, jitter = simulator.currents(frames)[0][:, counted], _jitter_deg(frames, counted)
    at_limit = at_full_voltage(simulator, frames)[:, counted]
    return {
        joint.name: {
            "rms_torque_nm": _rms(load[..., i] * stall_nm[:, i]),
            "load": _rms(load[..., i]),
            "at_limit": float(at_limit[..., i].mean()),
            "jitter_deg": _rms(jitter[..., i]),
        }
        for i, joint in enumerate(simulator.anatomy.joints)
    }


def at_full_voltage(simulator: Simulator, frames: Frame) -> np.ndarray:
    return np.abs(frames.torque) >= 0.999 * simulator.samples.model["actuator_forcerange"][..., 1]


def _jitter_deg(frames: Frame, counted: np.ndarray) -> np.ndarray:
    return np.degrees(np.diff(frames.targets[:, counted], 2, axis=0))


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))
