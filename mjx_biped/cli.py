"""What every command shares: one line and exit status 2 for bad input."""

import argparse
import io
import shlex
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from rich.console import Console

from mjx_biped.errors import UserError


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(f"python -m mjx_biped.{command}", None, description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(message)

    def add_command(self, use: str) -> None:
        text = f"m/s forward, m/s left, rad/s left; {use}"
        self.add_argument("--command", type=float, nargs=3, metavar=("VX", "VY", "YAW"), help=text)


def whole(lowest: int, highest: int) -> Callable[[str], int]:
    """An argument type."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"should be a whole number from {lowest} to {highest}")
        return int(text)

    return parse


class _Output(io.FileIO):
    """Standard output. A terminal or a pipe that has closed must not end the work."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def console() -> Console:
    """Prints text as it is: a path with brackets is no markup, and a command is not wrapped."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def outlive_the_terminal() -> None:
    """From here on, what cannot be printed is dropped."""
    if sys.stdout:
        output = io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, sys.stdout.encoding, line_buffering=True)


def stop_on_signals() -> threading.Event:
    """Is set by Ctrl-C, SIGTERM or a hang-up, unless the command was started under nohup."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: stop.set())
    return stop


def command_line(command: str, *arguments: object) -> str:
    """A command of this package, as the user can paste it into this directory's shell."""
    python = Path(sys.executable)
    if python.is_relative_to(Path.cwd()):
        python = python.relative_to(Path.cwd())
    return shlex.join([str(python), "-m", f"mjx_biped.{command}", *map(str, arguments)])


def run(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        from biped_runtime import PolicyError

        if not isinstance(error, UserError | PolicyError | OSError):
            raise
        print("error:", " ".join(str(error).split()), file=sys.stderr)
        sys.exit(2)
