"""The Warp back end. Each case has its own process, since a process loads MJX only once."""

import importlib.util
import os
import subprocess
import sys

import pytest
from helpers import ROOT, assert_refused, run, tiny_flags

needs_warp = pytest.mark.skipif(not importlib.util.find_spec("warp"), reason="no warp extra")


def on_path(folder):
    paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def python(code, folder=ROOT / "tests"):
    words = [sys.executable, "-c", code]
    result = subprocess.run(words, env=on_path(folder), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@needs_warp
def test_warp_passes_mjxs_agreement_test():
    printed = python(
        "import test_sim\n"
        "build = test_sim.simulation_for\n"
        "def simulation_for(backend):\n"
        "    made = build(backend.replace('mjx', 'warp'))\n"
        "    print(type(made[0].physics).__name__)\n"
        "    return made\n"
        "test_sim.simulation_for = simulation_for\n"
        "test_sim.test_mjx_agrees_with_c_mujoco_along_a_walk()"
    )
    assert printed.split() == ["CpuPhysics", "WarpPhysics"]


@needs_warp
def test_warp_stands_on_uneven_ground_as_c_mujoco_does():
    printed = python(
        "from test_ground import *\n"
        "found = []\n"
        "for backend in ('cpu', 'warp'):\n"
        "    contacts = Contacts(terrain=Terrain((Tile('slopes', 2),), 3))\n"
        "    *_, bodies, step = simulation_for(backend, 4, contacts)\n"
        "    for _ in range(20):\n"
        "        bodies = step(bodies, bodies.targets)\n"
        "    found.append(bodies.sole_rotation[:, :, 2])\n"
        "print(np.abs(found[0] - found[1]).mean())"
    )
    assert float(printed) < 0.002


@needs_warp
def test_sensed_soles_are_refused(tmp_path):
    flags = tiny_flags({"backend": "warp", "inputs": ["gyro", "foot_zmp"], "out": tmp_path / "run"})
    assert_refused(run("train", *flags), "foot_ inputs")


@needs_warp
def test_a_robot_whose_constraints_do_not_fit_counts_as_broken():
    printed = python(
        "from test_sim import *\n"
        "from mjx_biped.sim import warp_physics\n"
        "for warp_physics.ROWS_A_CONTACT in (4, 0):\n"
        "    sim, samples, bodies, _ = simulation_for('warp', 2)\n"
        "    sunk = bodies._replace(qpos=bodies.qpos.at[:, 2].add(jnp.array([-0.005, 0.1])))\n"
        "    samples, key = jax.device_put(samples), jax.random.PRNGKey(0)\n"
        "    print(sim.step(samples, sunk, bodies.targets, key)[1].tolist())"
    )
    assert printed.splitlines() == ["[False, False]", "[True, False]"]


def test_without_the_extra_the_flag_says_how_to_get_it(tmp_path):
    (tmp_path / "warp.py").write_text("raise ImportError")
    flags = tiny_flags({"backend": "warp", "out": tmp_path / "run"})
    assert_refused(run("train", *flags, env=on_path(tmp_path)), "'.[warp]'")
    assert not (tmp_path / "run").exists()


def test_the_mjx_back_end_never_loads_an_installed_warp(tmp_path):
    (tmp_path / "warp.py").write_text("raise SystemExit('Warp was imported')")
    code = "import sys, mjx_biped.sim.mjx_physics; print('warp' in sys.modules)"
    assert python(code, tmp_path) == "False\n"
