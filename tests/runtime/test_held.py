"""Servos outside the legs: calibrated to one pose, and kept there."""

import pytest
from runtime.bench import Bench, make_policy, pulses
from runtime.test_calibration import Workshop

from biped_runtime import hardware_file
from biped_runtime.control import suitability
from biped_runtime.errors import RobotError


def with_arms(elbow_rad=0.5):
    joints = {
        "elbow": {"role": "held", "stand_rad": elbow_rad},
        "neck": {"role": "held", "stand_rad": 0.0},
        "finger": {"role": "fixed", "stand_rad": 0.0},
    }
    robot = {"name": "biped", "layout": {"joints": joints}}
    return make_policy(roles=("hip_pitch", "knee"), robot=robot)


@pytest.fixture
def shop(tmp_path):
    shop = Workshop(tmp_path / "hardware.toml", with_arms())
    shop.instead = {
        "elbow: which channel": ["9\n"],
        "elbow: move it": (["w"] + [""] * 5) * 3 + ["\n"],
        "neck: which channel": ["none\n"],
    }
    shop.calibrate()
    return shop


def test_a_held_servo_keeps_its_pose_through_a_run(shop, tmp_path):
    calibration = hardware_file.load(shop.path)
    assert calibration.held == {"elbow": (9, 1650, 28.6), "neck": ("none", 1500, 0.0)}
    assert max(map(len, shop.history)) == 1
    bench, walking = Bench(shop.policy, tmp_path, calibration), []
    bench.each_tick = lambda tick: walking.append(pulses(bench.body.board))
    bench.run(seconds=0.5)
    assert len(walking) > 25 and all(sorted(on) == [0, 1, 2, 3, 9] for on in walking)
    assert [on[9] for on in walking] == pytest.approx([1650] * len(walking), abs=10)
    assert not pulses(bench.body.board)


def test_a_new_held_pose_is_refused_until_it_is_calibrated(shop):
    shop.policy = with_arms(elbow_rad=1.0)
    with pytest.raises(RobotError, match=r"elbow is not calibrated to hold 57\.3 degrees"):
        suitability.check_build(shop.policy, hardware_file.load(shop.path))
    shop.calibrate()
    assert "elbow: move it" in shop.screen.text and "neck:" not in shop.screen.text
    suitability.check_build(shop.policy, hardware_file.load(shop.path))
    with pytest.raises(RobotError, match="holds 'elbow', which this policy does not"):
        suitability.check_build(make_policy(("hip_pitch", "knee")), hardware_file.load(shop.path))


def test_a_held_servo_cannot_share_a_legs_channel(shop):
    shop.path.write_text(shop.path.read_text().replace("channel = 9", "channel = 2"))
    with pytest.raises(RobotError, match="and elbow are both on channel 2"):
        hardware_file.load(shop.path)
