"""A robot as it was really put together, which no calibration is told."""

import math
from typing import List, NamedTuple, Sequence

import numpy as np

from biped_runtime.control.suitability import held_angles_deg
from biped_runtime.fakes.chips import FakeI2c, FakeMpu6050, FakePca9685
from biped_runtime.gravity import GRAVITY_M_S2
from biped_runtime.hardware.bus import I2cBus
from biped_runtime.hardware.pca9685 import CENTRE_PULSE_US, CHANNELS, ELSEWHERE, PwmHeld, PwmJoint
from biped_runtime.hardware_file import Calibration, Wiring
from biped_runtime.interface import Array
from biped_runtime.policy import Policy


class FakeServo(NamedTuple):
    channel: int
    range_deg: int  # as on its label
    rad_per_us: float  # negative when it is fitted the other way round
    horn_rad: float  # the joint's angle at a pulse of 1500 µs


class FakeRobot:
    def __init__(
        self, wiring: Wiring, servos: Sequence[FakeServo], imu_axes: Array, imu: FakeMpu6050
    ) -> None:
        """The rows of `imu_axes` are the chip's x, y and z in the torso's frame."""
        self.servos, self.imu_axes, self.board, self.imu = servos, imu_axes, FakePca9685(), imu
        self.wires = FakeI2c({wiring.servo_address: self.board, wiring.imu_address: imu})
        self.bus = I2cBus(lambda address, data, count: self.wires.transfer(address, data, count))
        self.on_floor = False
        self._angles = [servo.horn_rad for servo in servos]
        self.hold([0, 0, 1])

    def angles(self) -> List[float]:
        """Where the servos are turning to. One with no pulses stays where it was."""
        for index, servo in enumerate(self.servos):
            pulse_us = self.board.pulse_us(servo.channel)
            if pulse_us is not None:
                self._angles[index] = servo.horn_rad + servo.rad_per_us * (pulse_us - 1500)
        return list(self._angles)

    def feel(self, gyro: Array, accel: Array) -> None:
        """Takes the torso's motion, in the torso's frame."""
        self.imu.gyro = (self.imu_axes @ gyro).tolist()
        self.imu.accel = (self.imu_axes @ accel).tolist()

    def hold(self, up: Array) -> None:
        """Keeps the torso still, with the sky in the direction `up` of its frame."""
        self.feel(np.zeros(3), GRAVITY_M_S2 * np.divide(up, np.linalg.norm(up)))


def miswired_robot(home_pose: Array, wiring: Wiring, seed: int) -> FakeRobot:
    """Shuffled channels, mixed and reversed servos, horns a tooth out, an IMU at any angle."""
    random = np.random.RandomState(seed)
    servos = []
    for channel, home_rad in zip(random.permutation(len(home_pose)), home_pose):
        range_deg = int(random.choice([180, 270]))
        scale = random.choice([-1, 1]) * random.uniform(0.96, 1.04)
        horn_rad = home_rad + math.radians(random.uniform(-7.2, 7.2))  # a spline has 25 teeth
        rad_per_us = scale * math.radians(range_deg) / 2000
        servos.append(FakeServo(int(channel), range_deg, rad_per_us, horn_rad))
    axes = np.linalg.qr(random.normal(size=(3, 3)))[0]
    axes *= np.sign(np.linalg.det(axes))
    oscillator_hz = random.uniform(23e6, 27e6)
    imu = FakeMpu6050(0x70, random.uniform(-0.1, 0.1, 3).tolist(), seed)
    robot = FakeRobot(wiring, servos, axes, imu)
    robot.board.oscillator_hz = oscillator_hz
    return robot


def upright_robot(calibration: Calibration) -> FakeRobot:
    """The two chips that `calibration` describes, with nothing on the board's pins."""
    return FakeRobot(calibration.wiring, [], calibration.mounting.T, FakeMpu6050())


def nominal_calibration(policy: Policy) -> Calibration:
    """Exact servos of the 180° type, on the first channels, with horns fitted at the home pose."""
    joints = {}
    for channel, (described, home_rad) in enumerate(zip(policy.about["joints"], policy.home_pose)):
        joint = PwmJoint(channel, described["servo"], 180, 1, CENTRE_PULSE_US, 1.0)
        joints[described["name"]] = joint._replace(centre_us=joint.pulse_us_at(-home_rad))
    held = {
        name: PwmHeld(channel if channel < CHANNELS else ELSEWHERE, CENTRE_PULSE_US, angle_deg)
        for channel, (name, angle_deg) in enumerate(held_angles_deg(policy).items(), len(joints))
    }
    return Calibration(policy.about["robot"]["name"], Wiring(), np.eye(3), joints, held)
