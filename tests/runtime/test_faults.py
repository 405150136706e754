"""Each fault strikes mid-walk, and the board's registers show when the outputs went off."""

import os
import signal

import numpy as np
import pytest
from runtime.bench import PERIOD_S, Bench, pulses, read_log

from biped_runtime.errors import RobotError


def fall(bench, tick):
    """Tips over fast, passing 45 degrees in the tick in which the fault is due."""
    if tick > -3:
        angle = 0.27 * (tick + 3)
        up = np.array([-np.sin(angle), 0, np.cos(angle)])
        bench.body.feel([0, 0.27 / PERIOD_S, 0], 9.81 * up)


def send(number, ticks=(0,)):
    def fault(bench, tick):
        if tick in ticks:
            os.kill(os.getpid(), number)

    return fault


def once(change):
    return lambda bench, tick: change(bench) if tick == 0 else None


def raise_from_policy(bench):
    bench.policy.step = lambda readings: 1 / 0


def poison_network(bench):
    bench.policy.network.layers[0][1][5] = np.nan


def freeze_imu(bench):
    bench.body.imu.registers[0x6B] |= 0x40  # asleep, it keeps its last readings


def unplug_imu(bench):
    del bench.body.wires.chips[0x68]


def break_bus_for_a_while(bench):
    bench.bus_errors = 40


def overrun(bench, tick):
    if tick >= 0:
        bench.time_s += 1.05 * PERIOD_S


FAULTS = {
    "fall": (fall, RobotError, "fell"),
    "second Ctrl-C": (send(signal.SIGINT, (-10, 0)), RobotError, "Ctrl-C"),
    "SIGHUP": (send(signal.SIGHUP), RobotError, "connection dropped"),
    "SIGTERM": (send(signal.SIGTERM), RobotError, "SIGTERM"),
    "Ctrl-Z": (send(signal.SIGTSTP), RobotError, "Ctrl-Z"),
    "exception": (once(raise_from_policy), ZeroDivisionError, "zero"),
    "non-finite": (once(poison_network), RobotError, "not a finite number"),
    "frozen IMU": (once(freeze_imu), RobotError, "IMU froze"),
    "IMU reset": (once(lambda bench: bench.body.imu.power_on()), RobotError, "IMU froze"),
    "IMU unplugged": (once(unplug_imu), RobotError, "0x68"),
    "brown-out": (once(lambda bench: bench.body.board.power_on()), RobotError, "brown-out"),
    "40 bus errors": (once(break_bus_for_a_while), RobotError, "Remote I/O"),
}


def strike(bench, fault, error, message, at=30):
    """Returns the periods from the fault until every channel's full-off bit is set for good."""
    struck_s = []

    def each_tick(tick):
        if tick == at:
            assert len(pulses(bench.body.board)) == 12
            struck_s.append(bench.time_s)
        fault(bench, tick - at)

    bench.each_tick = each_tick
    with pytest.raises(error, match=message):
        bench.run(seconds=5)
    assert all(bench.body.board.registers[0x09 + 4 * channel] & 0x10 for channel in range(16))
    return (bench.trace[-1][0] - struck_s[0]) / PERIOD_S


@pytest.mark.parametrize("at", [30, 31])
@pytest.mark.parametrize("name", FAULTS)
def test_the_outputs_are_off_within_three_periods(name, at, policy, tmp_path):
    periods = strike(Bench(policy, tmp_path), *FAULTS[name], at=at)
    print(f"{name}: off after {periods:.2f} periods")
    assert periods < 3
    assert read_log(tmp_path)["command_vx"].any()


def test_three_overruns_in_a_row_turn_the_outputs_off(policy, tmp_path):
    def from_the_third(bench, tick):
        overrun(bench, tick + 2)

    periods = strike(Bench(policy, tmp_path), from_the_third, RobotError, "overruns")
    print(f"overruns: off after {periods:.2f} periods")
    assert periods < 3


def test_frequent_overruns_turn_the_outputs_off(policy, tmp_path):
    def every_third_tick(bench, tick):
        if tick % 3 == 0:
            overrun(bench, tick + 27)  # so the tenth is at tick 0

    assert strike(Bench(policy, tmp_path), every_third_tick, RobotError, "overruns") < 3


def test_stray_errors_and_a_stall_are_survived_without_losing_a_pose(policy, tmp_path):
    def disturb(tick):
        bench.bus_errors = int(tick % 5 == 0)
        bench.time_s += 0.109 * (tick == 20)

    bench = Bench(policy, tmp_path)
    bench.each_tick = disturb
    bench.run(seconds=1)
    assert "1 s have passed" in bench.screen.text
    assert sum(bool(on) for _, on in bench.trace) == len(read_log(tmp_path)["time_s"])


def test_a_bus_that_stays_dead_says_to_cut_the_power(policy, tmp_path):
    bench = Bench(policy, tmp_path)
    bench.each_tick = lambda tick: bench.body.wires.chips.clear()
    with pytest.raises(RobotError, match="CUT THE SERVO POWER"):
        bench.run()
