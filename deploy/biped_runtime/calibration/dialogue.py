"""Questions to the operator, asked while the loop keeps ticking."""

from enum import Enum
from typing import Sequence

from biped_runtime.control.console import ENTER
from biped_runtime.control.loop import ControlLoop

Topic = Enum("Topic", "READY YES_OR_NO")
_BACKSPACE = "\b\x7f"


def ask(
    loop: ControlLoop,
    topic: Enum,
    text: str,
    options: Sequence[str],
    default: str = "",
    joint: str = "",
) -> str:
    """Asks until the answer is one of `options`. Enter alone gives the default, if there is one."""
    while True:
        loop.console.prompt(f"{text} " + (f"[{default}] " if default else ""), topic, joint)
        answer = _read_line(loop).strip().lower() or default
        if answer in options:
            return answer
        loop.console.say(f"Type one of: {', '.join(options)}.")


def wait_for_enter(loop: ControlLoop, instruction: str, topic: Enum = Topic.READY) -> None:
    loop.console.prompt(f"{instruction}, then press Enter. ", topic)
    _read_line(loop)


def _read_line(loop: ControlLoop) -> str:
    """What was typed before the question, or after its Enter, answers nothing."""
    line = ""
    while True:
        for key in loop.tick():
            if key == ENTER:
                loop.console.write(ENTER)
                return line
            if key in _BACKSPACE and line:
                line = line[:-1]
                loop.console.write("\b \b")
            elif key.isprintable():
                line += key
                loop.console.write(key)
