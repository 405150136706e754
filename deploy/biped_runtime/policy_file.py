"""Reads and writes `policy.npz`. docs/policy.md describes the format."""

import json
import os
from typing import Any, Dict, Tuple

import numpy as np

from biped_runtime.interface import Interface, context_size, frame_size
from biped_runtime.network import Network

FORMAT = "mjx-biped policy"
VERSION = 1
_LAYOUT = Interface._fields[:3]  # stored in the JSON header; the other fields are arrays
_NORMALIZATION = Network._fields[:-1]


class PolicyError(ValueError):
    """A policy file or a reading that cannot be used. The message is one line."""


def write(path: Any, about: Dict[str, Any], interface: Interface, network: Network) -> None:
    """Replaces `path` in one step, so that a crash never leaves half a file."""
    fields = interface._asdict()
    header = dict(about, format=FORMAT, version=VERSION, layers=len(network.layers))
    header.update((name, fields.pop(name)) for name in _LAYOUT)
    fields.update((name, getattr(network, name)) for name in _NORMALIZATION)
    for index, layer in enumerate(network.layers):
        fields[f"weights_{index}"], fields[f"biases_{index}"] = layer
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
    inputs, history, gait_ticks = (header.pop(name) for name in _LAYOUT)
    rest = (arrays[name] for name in Interface._fields[len(_LAYOUT) :])
    interface = Interface(tuple(inputs), int(history), int(gait_ticks), *rest)
    layers = tuple(
        (arrays[f"weights_{i}"], arrays[f"biases_{i}"]) for i in range(header.pop("layers"))
    )
    network = Network._make([arrays[name] for name in _NORMALIZATION] + [layers])

    joints = len(header["joint_names"])
    frame, context = frame_size(interface), context_size(interface)
    widths = [interface.history * frame + context] + [len(biases) for _, biases in layers]
    shapes: Dict[str, Tuple[int, ...]] = {
        "action_matrix": (widths[-1], joints),
        "swing_poses": (2, joints),
        "stride_poses": (3, joints),
    }
    shapes.update(dict.fromkeys(("home_pose", "lower", "upper"), (joints,)))
    shapes.update(dict.fromkeys(("command_low", "command_high"), (3,)))
    shapes.update(dict.fromkeys(("frame_mean", "frame_scale"), (frame,)))
    shapes.update(dict.fromkeys(("context_mean", "context_scale"), (context,)))
    for i in range(len(layers)):
        shapes[f"weights_{i}"], shapes[f"biases_{i}"] = (widths[i], widths[i + 1]), (widths[i + 1],)
    for name, shape in shapes.items():
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} should be finite and of shape {shape}")
    if not (header["control_hz"] > 0 and interface.gait_ticks >= 4 and header["robot"]["name"]):
        raise ValueError("its rate, gait clock or robot is not valid")
    return header, interface, network
