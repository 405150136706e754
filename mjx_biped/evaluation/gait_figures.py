"""What a builder asks before risking a robot: how it steps, and how hard its servos work."""

import numpy as np

from biped_runtime.gravity import GRAVITY_M_S2
from biped_runtime.header import Verdict
from mjx_biped.evaluation.simulator import Frame, Simulator

STEP_LIFT_M = 0.003  # a foot that rises less has bounced, not stepped
LABELS = {
    "speed_m_s": ("Speed", "{:.3f} m/s"),
    "cadence_hz": ("Cadence", "{:.1f} steps/s"),
    "step_length_mm": ("Step length", "{:.0f} mm"),
    "symmetry": ("Left-right symmetry", "{:.2f}"),
    "foot_slip_mm_s": ("Foot slip", "{:.0f} mm/s"),
    "cost_of_transport": ("Cost of transport", "{:.2f}"),
    "feet_gap_mm": ("Least gap between feet", "{:.0f} mm"),
}


def describe(
    simulator: Simulator,
    frames: Frame,
    forward: np.ndarray,
    upright: np.ndarray,
    settling_steps: int = 0,
) -> Verdict:
    """The gait of the robots that walk `forward`, and the joints of all `upright` ones."""
    model, names = simulator.samples.model, [joint.name for joint in simulator.anatomy.joints]
    at_limit = np.abs(frames.torque) >= 0.999 * model["actuator_forcerange"][..., 1]
    shares = at_limit[~frames.fallen].sum(0) / max((~frames.fallen).sum(), 1)
    saturation = dict(zip(names, shares.tolist(), strict=True))
    if not forward.any():
        return {"gait": {}, "joints": {}, "saturation": saturation}
    frames, at_limit = Frame(*(x[settling_steps:] for x in frames)), at_limit[settling_steps:]
    # What reaches the gears, and heats the motor: the actuator less the torque-speed line.
    torque = frames.torque - model["dof_damping"][:, 6:] * frames.qvel[..., 6:]
    jitter = np.degrees(np.diff(frames.targets[:, upright], 2, axis=0))
    joints = {
        name: {
            "rms_torque_nm": float(np.sqrt(np.square(torque[:, upright, i]).mean())),
            "at_limit": float(at_limit[:, upright, i].mean()),
            "jitter_deg": float(np.sqrt(np.square(jitter[..., i]).mean())),
        }
        for i, name in enumerate(names)
    }
    power_w = np.maximum(torque * frames.qvel[..., 6:], 0).sum(-1).mean(0)
    power_per_weight = (power_w / model["body_mass"].sum(1) / GRAVITY_M_S2)[forward].mean()
    gait = _stepping(Frame(*(x[:, forward] for x in frames)), simulator.dt_s)
    gait["cost_of_transport"] = power_per_weight / max(abs(gait["speed_m_s"]), 1e-3)
    gait["feet_gap_mm"] = 1000 * frames.feet_gap[:, upright].min()
    return {
        "gait": {name: float(x) for name, x in gait.items()},
        "joints": joints,
        "saturation": saturation,
    }


def steps_taken(frames: Frame) -> np.ndarray:
    """True where a foot lands after a real lift: (time, robots, feet)."""
    steps, lifted = np.zeros_like(frames.touching), np.zeros_like(frames.touching[0])
    for t, (touching, clearance) in enumerate(zip(frames.touching, frames.clearance, strict=True)):
        steps[t] = lifted & touching
        lifted = (lifted & ~touching) | (clearance > STEP_LIFT_M)
    return steps


def _stepping(frames: Frame, dt_s: float) -> dict[str, float]:
    speed = frames.velocity[..., 0].mean()
    cadence = steps_taken(frames).sum(-1).mean() / dt_s
    airborne = (~frames.touching).mean(0)
    planted = frames.touching[1:] & frames.touching[:-1]
    sliding = np.linalg.norm(np.diff(frames.sole_position[..., :2], axis=0), axis=-1) / dt_s
    return {
        "speed_m_s": speed,
        "cadence_hz": cadence,
        "step_length_mm": 1000 * speed / cadence if cadence else 0,
        "symmetry": (airborne.min(-1) / np.maximum(airborne.max(-1), 1e-9)).mean(),
        "foot_slip_mm_s": 1000 * (sliding * planted).sum() / max(planted.sum(), 1),
    }
