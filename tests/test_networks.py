"""The encoders against Flax's own layers. test_loop.py holds the NumPy twins to them."""

import flax.linen as nn
import jax
import numpy as np
import pytest
from helpers import config

from mjx_biped.agents.networks import Cnn, Lstm
from mjx_biped.training.loop import loop_for


def applied(module, history):
    frames = np.random.default_rng(0).normal(size=(3, history, 5)).astype(np.float32)
    params = module.init(jax.random.PRNGKey(0), frames)
    params = jax.tree.map(
        lambda x: x + 0.3 * jax.random.normal(jax.random.PRNGKey(1), x.shape), params
    )
    return frames, params["params"], module.apply(params, frames)


@pytest.mark.parametrize("history", [1, 5, 18, 19])
def test_the_cnn_is_two_strided_convolutions_that_end_at_the_newest_frame(history):
    x, params, found = applied(Cnn(4), history)
    for layer in params.values():
        width = min(4, x.shape[1])
        kernel = layer["kernel"].reshape(width, -1, 4)[::-1]
        backwards = nn.Conv(4, width, strides=2, padding="VALID")
        x = nn.relu(backwards.apply({"params": layer | {"kernel": kernel}}, x[:, ::-1]))[:, ::-1]
    assert np.abs(found).max() > 0.1
    assert np.allclose(found, x.reshape(3, -1), atol=1e-5)


def test_the_lstm_is_flaxs():
    frames, params, found = applied(Lstm(4), 12)
    kernels, biases = (np.split(params["layer_0"][name], 4, -1) for name in ("kernel", "bias"))
    cell = {}
    for gate, kernel, bias in zip("ifog", kernels, biases, strict=True):
        cell |= {
            f"i{gate}": {"kernel": kernel[:5]},
            f"h{gate}": {"kernel": kernel[5:], "bias": bias},
        }
    expected = nn.RNN(nn.LSTMCell(4)).apply({"params": {"cell": cell}}, frames)
    assert np.allclose(found, expected[:, -1], atol=1e-5)


@pytest.mark.parametrize("algo", ["ddpg", "d4pg", "sac", "mpo"])
def test_a_long_history_takes_no_more_replay(algo):
    def replay_shapes(network, history):
        settings = config({"algo": algo, "network": network, "env.history": history})
        loop = loop_for(settings)
        state = loop.init.eval_shape(loop.hyperparameters(settings), 0)
        assert ("encoder" in state.learner.actor.params["params"]) == (network != "mlp")
        return state.row

    assert replay_shapes("lstm" if "d" in algo else "cnn", 100) == replay_shapes("mlp", 1)
