"""Small settings that many tests share, so that they also share compilations."""

import json
import subprocess
import sys
from pathlib import Path

import jax

from biped_runtime import Policy
from mjx_biped.settings.base import merge, nest
from mjx_biped.settings.config import resolve

ROOT = Path(__file__).parents[1]
SHIPPED = ROOT / "deploy/policies/walk.npz"
TINY = {
    "backend": "cpu",
    "loop.num_envs": 8,
    "loop.batch_size": 16,
    "loop.replay_size": 2000,
    "loop.actor_updates": 1,
    "loop.validations": 1,
    "agent.actor_layers": [16],
    "agent.critic_layers": [16],
}


def config(*layers):
    return resolve(nest(TINY), *map(nest, layers))


def tiny_flags(more=()):
    flags = []
    for name, value in merge(TINY, dict(more)).items():
        flags += ["--" + name.replace("_", "-"), *(value if isinstance(value, list) else [value])]
    return flags


def command(name, *arguments):
    return [sys.executable, "-m", f"mjx_biped.{name}", *map(str, arguments)]


def run(name, *arguments, **options):
    return subprocess.run(command(name, *arguments), capture_output=True, text=True, **options)


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


def weights(folder):
    return jax.tree.leaves(Policy.load(folder / "policy.npz").network)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())
