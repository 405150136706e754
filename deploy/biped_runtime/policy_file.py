"""Reads and writes `policy.npz`. docs/policy.md describes the format."""

import json
import os
from typing import Any, Dict, Tuple

import numpy as np

from biped_runtime.interface import Interface, context_size, frame_size
from biped_runtime.network import ENCODERS, Layers, Network, forward

FORMAT = "mjx-biped policy"
VERSION = 1
# Stored in the JSON header; the interface's other fields are arrays.
_LAYOUT = ("inputs", "history", "gait_ticks", "steering")
_NORMALIZATION = Network._fields[:4]
_PREFIXES = {"layers": "", "encoder": "encoder_"}


class PolicyError(ValueError):
    """A policy file or a reading that cannot be used. The message is one line."""


def write(path: Any, about: Dict[str, Any], interface: Interface, network: Network) -> None:
    """Replaces `path` in one step, so that a crash never leaves half a file."""
    fields = interface._asdict()
    header = dict(about, format=FORMAT, version=VERSION, network=network.kind)
    header.update((name, fields.pop(name)) for name in _LAYOUT)
    fields.update((name, getattr(network, name)) for name in _NORMALIZATION)
    for part, prefix in _PREFIXES.items():
        header[part] = len(getattr(network, part))
        for index, layer in enumerate(getattr(network, part)):
            fields[f"{prefix}weights_{index}"], fields[f"{prefix}biases_{index}"] = layer
    arrays: Dict[str, Any] = {name: np.asarray(x, np.float32) for name, x in fields.items()}
    partial = f"{path}.partial"
    with open(partial, "wb") as file:
        np.savez_compressed(file, header=np.array(json.dumps(header)), **arrays)
        file.flush()
        os.fsync(file.fileno())
    os.replace(partial, str(path))


def read_arrays(path: Any) -> Dict[str, Any]:
    try:
        with open(str(path), "rb") as file, np.load(file, allow_pickle=False) as archive:
            return {name: archive[name] for name in archive.files}
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror or 'not a policy file'}") from error
    except Exception as error:  # zipfile, zlib and NumPy each raise their own kinds
        raise PolicyError(f"{path}: truncated, or not a policy file") from error


def read(path: Any) -> Tuple[Dict[str, Any], Interface, Network]:
    arrays = read_arrays(path)
    try:
        header = json.loads(str(arrays.pop("header")))
        ours, version = header.pop("format") == FORMAT, int(header.pop("version"))
    except (KeyError, ValueError, TypeError, AttributeError):
        ours = False
    if not ours:
        raise PolicyError(f"{path}: not an mjx-biped policy file")
    if version > VERSION:
        raise PolicyError(
            f"{path}: policy format {version} is newer than this runtime's ({VERSION}); "
            "update mjx-biped and the robot's copy of deploy/"
        )
    try:
        return _unpack(header, arrays)
    except KeyError as error:
        raise PolicyError(f"{path}: damaged policy file ({error} is missing)") from error
    except (ValueError, TypeError) as error:
        raise PolicyError(f"{path}: damaged policy file ({error})") from error


def _unpack(
    header: Dict[str, Any], arrays: Dict[str, Any]
) -> Tuple[Dict[str, Any], Interface, Network]:
    inputs, history, gait_ticks, steering = (header.pop(name) for name in _LAYOUT)
    rest = [arrays[name] for name in Interface._fields if name not in _LAYOUT]
    interface = Interface._make(
        [tuple(inputs), int(history), int(gait_ticks), *rest, tuple(map(float, steering))]
    )
    layers, encoder = (_layers(arrays, prefix, header.pop(x)) for x, prefix in _PREFIXES.items())
    kind = header.pop("network")
    network = Network._make([arrays[name] for name in _NORMALIZATION] + [layers, kind, encoder])

    joints = len(header["joint_names"])
    frame, context = frame_size(interface), context_size(interface)
    actions = len(interface.action_matrix)
    shapes: Dict[str, Tuple[int, ...]] = {
        "action_matrix": (actions, joints),
        "swing_poses": (2, joints),
        "stride_poses": (3, joints),
    }
    shapes.update(dict.fromkeys(("home_pose", "lower", "upper"), (joints,)))
    shapes.update(dict.fromkeys(("command_low", "command_high"), (3,)))
    shapes.update(dict.fromkeys(("frame_mean", "frame_scale"), (frame,)))
    shapes.update(dict.fromkeys(("context_mean", "context_scale"), (context,)))
    for name, array in arrays.items():
        shape = shapes.get(name, array.shape)
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name} should be finite and of shape {shape}")
    if kind != "mlp" and kind not in ENCODERS:
        raise ValueError(f"'{kind}' is not a kind of network")
    if _outputs(network, np.zeros((interface.history, frame)), np.zeros(context)) != (actions,):
        raise ValueError("its layers do not fit its inputs, its actions or each other")
    if not (header["control_hz"] > 0 and interface.gait_ticks >= 4 and header["robot"]["name"]):
        raise ValueError("its rate, gait clock or robot is not valid")
    return header, interface, network


def _layers(arrays: Dict[str, Any], prefix: str, count: int) -> Layers:
    layers = tuple(
        (arrays[f"{prefix}weights_{i}"], arrays[f"{prefix}biases_{i}"]) for i in range(count)
    )
    for i, (weights, biases) in enumerate(layers):
        if weights.ndim != 2 or weights.shape[1:] != biases.shape:
            raise ValueError(f"{prefix}weights_{i} and {prefix}biases_{i} differ in shape")
    return layers


def _outputs(network: Network, history: Any, context: Any) -> Tuple[int, ...]:
    try:
        return tuple(forward(network, history, context).shape)
    except (ValueError, IndexError):
        return ()
