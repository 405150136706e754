"""PWM servos on a PCA9685, through ServoKit, and the calibration from angle to pulse width."""

import contextlib
import itertools
import math
import struct
import time
from typing import Any, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

from adafruit_servokit import ServoKit

from biped_runtime.errors import RobotError
from biped_runtime.hardware.bus import I2cBus
from biped_runtime.hardware.devices import Servos
from biped_runtime.hardware.rules import NAME, between, whole

CHANNELS = 16
MIN_PULSE_US, CENTRE_PULSE_US, MAX_PULSE_US = 500, 1500, 2500
SPAN_US = MAX_PULSE_US - MIN_PULSE_US  # which turns a servo through its whole range
RANGES_DEG = (180, 270)
GAINS = (0.8, 1.25)  # the wrong type of servo gives 2/3 or 3/2
ELSEWHERE = "none"  # the channel of a joint that something other than this board holds
FRAME_HZ = 50
OFF_PATIENCE_S = 0.2

_MODE1, _FIRST_CHANNEL, _ALL_OFF_HIGH, _PRESCALE = 0x00, 0x06, 0xFD, 0xFE
_FULL_OFF = 0x10
_NO_PULSE = (0, _FULL_OFF << 8)  # the counts at which a channel goes high and low
_RESTART = 0x80  # the chip sets and clears this bit of MODE1 by itself

JOINT_RULES = {
    "channel": whole(range(CHANNELS), f"a whole number from 0 to {CHANNELS - 1}"),
    "servo": NAME,
    "range_deg": whole(RANGES_DEG, "180 or 270"),
    "direction": whole((1, -1), "1 or -1"),
    "centre_us": between(MIN_PULSE_US, MAX_PULSE_US),
    "gain": between(*GAINS),
    "min_deg": between(-180, 0),
    "max_deg": between(0, 180),
}
HELD_RULES = {
    "channel": (
        lambda x: x == ELSEWHERE or JOINT_RULES["channel"][0](x),
        f'{JOINT_RULES["channel"][1]}, or "{ELSEWHERE}"',
    ),
    "pulse_us": JOINT_RULES["centre_us"],
    "angle_deg": between(-720, 720),
}


class PwmJoint(NamedTuple):
    channel: int
    servo: str  # the model that training simulates
    range_deg: int  # between the shortest pulse and the longest
    direction: int  # +1 if a longer pulse turns the joint in its positive direction
    centre_us: float  # the pulse for a joint angle of zero
    gain: float  # the measured pulse width per degree, over the nominal one
    min_deg: float = -180.0  # mechanical stops
    max_deg: float = 180.0

    @property
    def us_per_rad(self) -> float:
        return self.direction * self.gain * math.degrees(SPAN_US / self.range_deg)

    @property
    def travel_rad(self) -> Tuple[float, float]:
        ends = [(us - self.centre_us) / self.us_per_rad for us in (MIN_PULSE_US, MAX_PULSE_US)]
        lower, upper = math.radians(self.min_deg), math.radians(self.max_deg)
        return max(min(ends), lower), min(max(ends), upper)

    def pulse_us_at(self, angle_rad: float) -> float:
        return within_pulse_range(self.centre_us + self.us_per_rad * angle_rad)


class PwmHeld(NamedTuple):
    """A joint outside the legs, which keeps the one pose that training gave it."""

    channel: Union[int, str]
    pulse_us: float
    angle_deg: float  # in the robot's file, so that a change there is noticed

    @property
    def driven(self) -> bool:
        return self.channel != ELSEWHERE

    def pulse_us_at(self, _angle_rad: float) -> float:
        return self.pulse_us  # it was calibrated at the only angle that it is sent to


class Pca9685(Servos):
    def __init__(self, bus: I2cBus, address: int) -> None:
        self._bus, self._address = bus, address
        # ServoKit wakes the chip without clearing it, which would replay the last run's pose.
        self._write_all_off()
        kit = ServoKit(channels=CHANNELS, i2c=bus, address=address, frequency=FRAME_HZ)
        self._servos = [kit.servo[channel] for channel in range(CHANNELS)]
        for servo in self._servos:
            servo.set_pulse_width_range(MIN_PULSE_US, MAX_PULSE_US)
        # ServoKit sends each channel as it is set. With a list in place of its registers, it
        # still works out the counts, and a whole pose goes out in one write or not at all.
        self._counts = kit._pca.pwm_regs = [_NO_PULSE] * CHANNELS
        self._healthy = itertools.cycle([(r, self._read(r)) for r in (_MODE1, _PRESCALE)])

    def move(self, targets: Sequence[Tuple[Any, float]]) -> None:
        self.send({servo.channel: servo.pulse_us_at(angle_rad) for servo, angle_rad in targets})

    def send(self, pulses_us: Mapping[int, Optional[float]]) -> None:
        """Sets the pulse width of each channel, all in one write. None turns a channel off."""
        for channel, pulse_us in pulses_us.items():
            fraction = None if pulse_us is None else (pulse_us - MIN_PULSE_US) / SPAN_US
            self._servos[channel].fraction = fraction
        first, last = min(pulses_us), max(pulses_us)
        counts = itertools.chain.from_iterable(self._counts[first : last + 1])
        data = struct.pack(f"<B{2 * (last - first + 1)}H", _FIRST_CHANNEL + 4 * first, *counts)
        self._bus.exchange(self._address, data)

    def check(self) -> None:
        """After a brown-out the chip sleeps but takes writes. Either register gives it away."""
        register, expected = next(self._healthy)
        # A second read, because one corrupted byte is no reason to drop the robot.
        if self._read(register) != expected and self._read(register) != expected:
            raise RobotError("the servo board lost power and reset (a brown-out)")

    def off(self) -> None:
        """Stops every pulse, and keeps trying through bus errors."""
        self._counts[:] = [_NO_PULSE] * CHANNELS
        # Bounded in time, since one transfer on a jammed bus can take a second to fail.
        give_up_s = time.monotonic() + OFF_PATIENCE_S
        while True:
            with contextlib.suppress(RobotError):
                return self._write_all_off()
            if time.monotonic() > give_up_s:
                raise RobotError("the servo board does not answer: CUT THE SERVO POWER")

    def _write_all_off(self) -> None:
        self._bus.exchange(self._address, bytes([_ALL_OFF_HIGH, _FULL_OFF]))

    def _read(self, register: int) -> int:
        value = self._bus.read_register(self._address, register)
        return value & ~_RESTART if register == _MODE1 else value


def within_pulse_range(pulse_us: float) -> float:
    return min(max(pulse_us, MIN_PULSE_US), MAX_PULSE_US)


def channels(values: Mapping[str, Any]) -> Dict[str, int]:
    """Of the joints in `hardware.toml` that are known to be on the board."""
    joints = [*values.get("joints", {}).items(), *values.get("held", {}).items()]
    return {name: x["channel"] for name, x in joints if x.get("channel", ELSEWHERE) != ELSEWHERE}


def check_channels(values: Mapping[str, Any]) -> None:
    owners: Dict[int, str] = {}
    for name, channel in channels(values).items():
        if owners.setdefault(channel, name) != name:
            raise ValueError(f"{owners[channel]} and {name} are both on channel {channel}")
