"""The actor's forward pass: the NumPy twin of the Flax network that training uses."""

from typing import NamedTuple, Tuple

import numpy as np

from biped_runtime.interface import Array


class Network(NamedTuple):
    """An input is `(x - mean) * scale`; the layers are ReLU, and the last is tanh."""

    frame_mean: Array
    frame_scale: Array
    context_mean: Array
    context_scale: Array
    layers: Tuple[Tuple[Array, Array], ...]  # (weights, biases)


def forward(network: Network, history: Array, context: Array) -> Array:
    frames = (history - network.frame_mean) * network.frame_scale
    x = np.concatenate(
        [
            frames.reshape(frames.shape[:-2] + (-1,)),
            (context - network.context_mean) * network.context_scale,
        ],
        axis=-1,
    )
    for weights, biases in network.layers[:-1]:
        x = np.maximum(x @ weights + biases, 0)
    weights, biases = network.layers[-1]
    return np.tanh(x @ weights + biases)
