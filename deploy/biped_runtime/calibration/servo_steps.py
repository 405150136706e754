"""What calibration does with any one servo: finds its channel, and lets the builder steer it."""

from typing import Any, Dict, Mapping, Optional

from biped_runtime import hardware_file
from biped_runtime.calibration.dialogue import ask, wait_for_enter
from biped_runtime.control import poses
from biped_runtime.control.console import ENTER
from biped_runtime.control.loop import ControlLoop
from biped_runtime.errors import RobotError
from biped_runtime.hardware.servo_board import CENTRE_PULSE_US, CHANNELS
from biped_runtime.hardware_file import ELSEWHERE, PwmHeld

FINE_US, COARSE_US = 5, 50  # the board's own step is 4.9
JOG_US_S = 500
_JOG_KEYS = {"d": FINE_US, "a": -FINE_US, "w": COARSE_US, "s": -COARSE_US}


class ServoSteps:
    def __init__(self, loop: ControlLoop, name: str, answers: Mapping[str, Any]) -> None:
        self.answers: Dict[str, Any] = dict(answers)
        self._loop, self._say, self._name = loop, loop.console.say, name
        self._pulse_us: Optional[float] = None

    def hold(self, taken: Mapping[int, str], angle_deg: float) -> PwmHeld:
        """Finds the one pulse that a joint outside the legs needs."""
        self._say(f"It only holds a pose. Answer {ELSEWHERE} if this board does not drive it.")
        channel = self._ask_channel(taken, ELSEWHERE)
        if channel == ELSEWHERE:
            return PwmHeld(ELSEWHERE, CENTRE_PULSE_US, angle_deg)
        self.answers.update(channel=int(channel), direction=1)
        goal = f"it is as in robot.png ({angle_deg:g} degrees in the robot's file)"
        pulse_us = self._jog(goal, "one way", "the other way")
        self._switch_off()
        return PwmHeld(int(channel), pulse_us, angle_deg)

    def _ask_channel(self, taken: Mapping[int, str], *others: str) -> str:
        free = [str(channel) for channel in range(CHANNELS) if channel not in taken] + [*others]
        if not free:
            raise RobotError(f"no channel is free for {self._name}; correct hardware.toml")
        return ask(self._loop, f"{self._name}: which channel of the board is it on?", free, free[0])

    def _jog(self, goal: str, positive: str, negative: str) -> float:
        """Returns the pulse at which the builder is content."""
        wanted_us = self._switch_on(CENTRE_PULSE_US)
        self._say(
            f"{self._name}: move it until {goal}, then press Enter.\n"
            f"  w (far) or d (a little): {positive}\n"
            f"  s (far) or a (a little): {negative}"
        )
        step_us = JOG_US_S * self._loop.metronome.period_s
        now_us, confirmed = wanted_us, False
        while not confirmed or now_us != wanted_us:
            keys = self._loop.tick().lower()
            for key in "" if confirmed else keys.partition(ENTER)[0]:
                wanted_us += self.answers["direction"] * _JOG_KEYS.get(key, 0)
            confirmed = confirmed or ENTER in keys
            # A held key repeats faster than the joint moves; it must stop when the key is let go.
            wanted_us = _toward(now_us, hardware_file.within_pulse_range(wanted_us), COARSE_US)
            now_us = self._send(_toward(now_us, wanted_us, step_us))
        return round(now_us)

    def _switch_on(self, first_pulse_us: float) -> float:
        """Returns the pulse that the servo is getting."""
        if self._pulse_us is not None:
            return self._pulse_us
        wait_for_enter(self._loop, f"{self._name}: it will jump as it turns on. Clear your fingers")
        self._send(first_pulse_us)
        self._loop.pause(poses.ENABLE_GAP_S)
        return first_pulse_us

    def _switch_off(self) -> None:
        self._loop.board.send({self.answers["channel"]: None})
        self._pulse_us = None

    def _send(self, pulse_us: float) -> float:
        self._loop.board.send({self.answers["channel"]: pulse_us})
        self._pulse_us = pulse_us
        return pulse_us


def _toward(start: float, end: float, most: float) -> float:
    return min(max(end, start - most), start + most)
