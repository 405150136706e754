import pytest
from runtime import bench


@pytest.fixture(autouse=True)
def quick_imu(monkeypatch):
    """The driver's start-up sleeps half a second for a chip that is only a fake here."""
    monkeypatch.setattr("adafruit_mpu6050.sleep", lambda seconds: None)


@pytest.fixture
def policy():
    return bench.make_policy()


@pytest.fixture
def policy_path(policy, tmp_path):
    path = tmp_path / "policy.npz"
    policy.save(path)
    return path
