"""Tiers, budgets and containers."""

import pytest

from mjx_biped import machine
from mjx_biped.errors import TooLargeError
from mjx_biped.settings.config import read_layer, resolve
from mjx_biped.settings.tiers import TIERS
from mjx_biped.training import hardware
from mjx_biped.training.hardware import GIB, Device

LAPTOP, LARGE = Device("laptop", False, 4 * GIB), Device("card", True, 80 * GIB, 0.75)


def updates(config):
    return config.steps / config.loop.num_envs * config.loop.actor_updates


def card(monkeypatch, gib):
    class Card:
        platform, device_kind = "gpu", "card"

        def memory_stats(self):
            return {"bytes_limit": machine.gpu_share() * gib * GIB}

    monkeypatch.setattr(hardware.jax, "devices", lambda: [Card()])
    return hardware.find_device()


@pytest.mark.parametrize(("gib", "tier"), [(4, "small_gpu"), (9, "small_gpu"), (11.6, "large_gpu")])
def test_a_cards_whole_memory_sets_its_tier(monkeypatch, gib, tier):
    config = hardware.fit(resolve(), card(monkeypatch, gib), 600)
    assert (config.tier, config.backend, config.steps) == (tier, "mjx", TIERS[tier].steps)


def test_the_tier_follows_the_back_end_and_can_be_chosen_anywhere():
    assert hardware.fit(resolve({"backend": "cpu"}), LARGE).tier == "cpu"
    assert hardware.fit(resolve({"backend": "mjx"}), LAPTOP).tier == "cpu"
    chosen = hardware.fit(resolve({"tier": "large_gpu"}), LAPTOP)
    assert (chosen.backend, chosen.loop) == ("cpu", hardware.fit(resolve(), LARGE).loop)
    assert hardware.fit(resolve({"loop": {"num_envs": 7}}), LARGE).loop.num_envs == 7


@pytest.mark.parametrize("steps", [20_000, 300_000, 1_500_000, 6_000_000, 100_000_000])
@pytest.mark.parametrize("tier", ["small_gpu", "large_gpu"])
def test_a_budget_buys_as_many_updates_on_every_tier(tier, steps):
    here, there = (hardware.fit(resolve({"steps": steps, "tier": x}), LARGE) for x in ("cpu", tier))
    assert updates(there) == updates(here) == steps / 128


def test_a_runs_config_means_the_same_anywhere_until_its_budget_changes(tmp_path):
    trained = hardware.fit(resolve(), LARGE)
    (tmp_path / "config.toml").write_text(trained.toml())
    stored = read_layer(tmp_path / "config.toml")
    assert hardware.fit(resolve(stored), LAPTOP) == trained
    assert updates(hardware.fit(resolve(stored, {"steps": 1_280_000}), LARGE)) == 10_000


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/a/b", {"a/memory.max": GIB, "a/b/memory.max": "max", "a/cpu.max": "200000 100000"}),
        ("0::/", {"memory.max": GIB, "cpu.max": "150000 100000"}),
        (
            "2:cpu,cpuacct:/docker/x\n1:memory:/docker/x",
            {
                "memory/memory.limit_in_bytes": GIB,
                "cpu/cpu.cfs_quota_us": 200_000,
                "cpu/cpu.cfs_period_us": 100_000,
            },
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, own, files):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine.psutil, "cpu_count", lambda logical: 64)
    monkeypatch.setattr(machine.psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    assert (machine.cores(), machine.memory_bytes()) == (2, GIB)
    assert hardware.find_device().memory_bytes == GIB


def test_a_default_replay_shrinks_to_the_memory_and_a_chosen_one_is_refused():
    small = Device("container", False, 1.25 * GIB)
    assert 0 < 600 * hardware.fit(resolve(), small, 600).loop.replay_size <= small.replay_bytes
    with pytest.raises(TooLargeError, match="--replay-size"):
        hardware.fit(resolve({"loop": {"replay_size": 1_000_000}}), small, 600)
    with pytest.raises(TooLargeError, match="too little memory"):
        hardware.fit(resolve(), Device("container", False, GIB / 2), 600)
