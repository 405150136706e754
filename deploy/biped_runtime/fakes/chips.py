"""The PCA9685 and the MPU6050 at the level of their registers, and a bus that joins them."""

import errno
import math
import mmap
import os
import random
import struct
from typing import Any, Dict, Optional, Sequence
from unittest import mock

_GRAVITY_M_S2 = 9.80665

# Adafruit's driver gives a real IMU half a second to start, and has no setting for it.
no_start_up_wait = mock.patch("adafruit_mpu6050.sleep", lambda seconds: None)


class FakeChip:
    """A write's first byte picks a register; what follows is written or read from there."""

    def __init__(self) -> None:
        self.registers: Any = mmap.mmap(-1, 256)  # shared with the watchdog's process
        self._pointer = 0
        self.power_on()

    def power_on(self) -> None:
        self.registers[:] = bytes(256)

    def transfer(self, data: bytes, count: int) -> bytes:
        if data:
            self._pointer = data[0]
        for value in data[1:]:
            self._write(self._pointer, value)
            self._advance()
        answer = bytearray()
        for _ in range(count):
            answer.append(self.registers[self._pointer])
            self._advance()
        return bytes(answer)

    def _write(self, register: int, value: int) -> None:
        self.registers[register] = value

    def _advance(self) -> None:
        self._pointer = (self._pointer + 1) % 256


class FakePca9685(FakeChip):
    MODE1, CHANNEL_0, ALL_CHANNELS, PRESCALE = 0x00, 0x06, 0xFA, 0xFE
    RESTART, AUTO_INCREMENT, SLEEP = 0x80, 0x20, 0x10
    oscillator_hz = 25e6

    def power_on(self) -> None:
        super().power_on()
        self.registers[: self.CHANNEL_0] = bytes([0x11, 0x04, 0xE2, 0xE4, 0xE8, 0xE0])
        self.registers[self.CHANNEL_0 : self.CHANNEL_0 + 64] = bytes([0, 0, 0, 0x10]) * 16
        self.registers[self.PRESCALE] = 0x1E

    def pulse_us(self, channel: int) -> Optional[float]:
        """What the pin puts out, or None for no pulses."""
        on, off = struct.unpack_from("<HH", self.registers, self.CHANNEL_0 + 4 * channel)
        if self.registers[self.MODE1] & self.SLEEP or (on | off) & 0x1000 or on == off:
            return None
        count_us = (self.registers[self.PRESCALE] + 1) * 1e6 / self.oscillator_hz
        return (off - on) % 4096 * count_us

    def _write(self, register: int, value: int) -> None:
        if register == self.MODE1:
            self.registers[register] = value & ~self.RESTART
        elif register == self.PRESCALE:
            if self.registers[self.MODE1] & self.SLEEP:
                self.registers[register] = max(value, 3)
        elif self.ALL_CHANNELS <= register < self.PRESCALE:
            for channel in range(16):
                self.registers[self.CHANNEL_0 + 4 * channel + register - self.ALL_CHANNELS] = value
        else:
            self.registers[register] = value

    def _advance(self) -> None:
        if self.registers[self.MODE1] & self.AUTO_INCREMENT:
            super()._advance()


class FakeMpu6050(FakeChip):
    """Set `gyro` (rad/s) and `accel` (m/s²) to what it feels, in its own axes."""

    GYRO_CONFIG, ACCEL_CONFIG, READINGS, POWER, WHO_AM_I = 0x1B, 0x1C, 0x3B, 0x6B, 0x75
    RESET, SLEEP = 0x80, 0x40
    GYRO_NOISE_RAD_S, ACCEL_NOISE_M_S2 = 0.001, 0.03

    def __init__(
        self, chip_id: int = 0x68, gyro_bias: Sequence[float] = (0, 0, 0), seed: int = 0
    ) -> None:
        self.chip_id, self.gyro_bias = chip_id, gyro_bias
        self.gyro: Sequence[float] = (0, 0, 0)
        self.accel: Sequence[float] = (0, 0, _GRAVITY_M_S2)
        self._random = random.Random(seed)
        super().__init__()

    def power_on(self) -> None:
        super().power_on()
        self.registers[self.POWER] = self.SLEEP
        self.registers[self.WHO_AM_I] = self.chip_id

    def transfer(self, data: bytes, count: int) -> bytes:
        if count and not self.registers[self.POWER] & self.SLEEP:
            self._sample()
        return super().transfer(data, count)

    def _write(self, register: int, value: int) -> None:
        if register == self.POWER and value & self.RESET:
            self.power_on()
        else:
            self.registers[register] = value

    def _sample(self) -> None:
        noisy = self._random.gauss
        accel_range = 2 * _GRAVITY_M_S2 * 2 ** (self.registers[self.ACCEL_CONFIG] >> 3 & 3)
        gyro_range = math.radians(250) * 2 ** (self.registers[self.GYRO_CONFIG] >> 3 & 3)
        fractions = [noisy(x, self.ACCEL_NOISE_M_S2) / accel_range for x in self.accel]
        fractions.append(-0.1)  # the temperature: 27 °C
        for x, bias in zip(self.gyro, self.gyro_bias):
            fractions.append(noisy(x + bias, self.GYRO_NOISE_RAD_S) / gyro_range)
        counts = [min(max(round(x * 32768), -32768), 32767) for x in fractions]
        struct.pack_into(">7h", self.registers, self.READINGS, *counts)


class FakeI2c:
    """Delivers transfers to chips, and counts the clock cycles that they take."""

    def __init__(self, chips: Dict[int, FakeChip]) -> None:
        self.chips = chips
        self.cycles = 0

    def transfer(self, address: int, data: bytes, count: int) -> bytes:
        # Each message is a start and an address, then 9 cycles a byte; one stop ends them.
        self.cycles += 1 + sum(1 + 9 * (1 + size) for size in (len(data), count) if size)
        if address not in self.chips:
            raise OSError(errno.ENXIO, os.strerror(errno.ENXIO))
        return self.chips[address].transfer(data, count)
