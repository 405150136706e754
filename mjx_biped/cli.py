"""What every command shares: one line and exit status 2 for bad input."""

import argparse
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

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


def console() -> Console:
    """Prints text as it is: a path with brackets is no markup, and a command is not wrapped."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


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
