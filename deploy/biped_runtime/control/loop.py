"""The one loop under which servos move. However it ends, the outputs go off."""

import signal
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, List, NamedTuple

from biped_runtime.control.clock import Clock, Metronome
from biped_runtime.control.console import Console, Terminal
from biped_runtime.control.watchdog import Watchdog
from biped_runtime.errors import RobotError, Stop
from biped_runtime.hardware.bus import I2cBus
from biped_runtime.hardware_file import Wiring

QUIT_KEY = "q"
_FATAL_SIGNALS = {
    signal.SIGHUP: "the connection dropped (SIGHUP)",
    signal.SIGTERM: "terminated (SIGTERM)",
    signal.SIGQUIT: "quit (SIGQUIT)",
    signal.SIGTSTP: "Ctrl-Z",
}


class Rig(NamedTuple):
    """What a program runs against: the real things, or fakes."""

    bus: I2cBus
    clock: Clock
    console: Console
    watchdog: bool  # a simulated robot ends with its process, and needs none


def real_rig(wiring: Wiring, terminal: Terminal) -> Rig:
    if not terminal.interactive:
        raise RobotError("the real robot needs a terminal to stop it from (use ssh -t)")
    return Rig(wiring.open_bus(), Clock(), terminal, watchdog=True)


class ControlLoop:
    """Starts the servos and the IMU. Closing `cleanup` turns the outputs off."""

    def __init__(self, rig: Rig, wiring: Wiring, rate_hz: float, cleanup: ExitStack) -> None:
        self.clock = rig.clock
        self.console = rig.console
        self.metronome = Metronome(rig.clock, 1 / rate_hz)
        self.stopping = False
        self.servos = wiring.open_servos(rig.bus)
        self._signals: List[signal.Signals] = []
        for number in (signal.SIGINT, *_FATAL_SIGNALS):
            cleanup.callback(signal.signal, number, signal.signal(number, self._note_signal))
        self._watchdog = Watchdog(self.servos.off) if rig.watchdog else None
        if self._watchdog:
            cleanup.callback(self._watchdog.close)
        cleanup.callback(self.servos.off)
        self.imu = wiring.open_imu(rig.bus)

    def tick(self) -> str:
        """Waits for the next period and returns the keys that were typed.

        Raises `Stop` for the first request to stop, and `RobotError` for a fault.
        """
        self.servos.check()
        self.metronome.wait()
        if self._watchdog:
            self._watchdog.feed()
        interrupted = self._take_signals()
        keys = self.console.keys()
        if not self.stopping and (interrupted or QUIT_KEY in keys.lower()):
            self.stopping = True
            raise Stop("Ctrl-C" if interrupted else f"you pressed {QUIT_KEY}")
        return keys

    def ticks_in(self, duration_s: float) -> int:
        return max(1, round(duration_s / self.metronome.period_s))

    def pause(self, duration_s: float) -> None:
        for _ in range(self.ticks_in(duration_s)):
            self.tick()

    def _note_signal(self, number: int, _frame: Any) -> None:
        # Raising from here could cut short the very write that turns the outputs off.
        self._signals.append(signal.Signals(number))

    def _take_signals(self) -> bool:
        interrupted = False
        while self._signals:
            number = self._signals.pop(0)
            if number != signal.SIGINT:
                raise RobotError(_FATAL_SIGNALS[number])
            if interrupted or self.stopping:
                raise RobotError("Ctrl-C while stopping")
            interrupted = True
        return interrupted


@contextmanager
def open_loop(rig: Rig, wiring: Wiring, rate_hz: float) -> Iterator[ControlLoop]:
    with ExitStack() as cleanup:
        yield ControlLoop(rig, wiring, rate_hz, cleanup)
