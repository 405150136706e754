#!/usr/bin/env python3
"""Walks the robot under a trained policy, steered from the keyboard.

Keep the servo supply's switch within reach. docs/robot.md is the manual.
"""

import argparse
import importlib.util
import math
import sys
from pathlib import Path
from typing import Any, List, Optional

import command_line

UNATTENDED_S = 10.0


def seconds(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a positive number, not {text}")
    return value


def parse(argv: Optional[List[str]]) -> argparse.Namespace:
    parser = command_line.RobotParser(__doc__)
    parser.add_argument(
        "--seconds",
        type=seconds,
        metavar="S",
        help=f"stop this long after the start (default: never; {UNATTENDED_S:g} with no terminal)",
    )
    parser.add_argument(
        "--logs", type=Path, default=command_line.LOGS, metavar="DIR", help="default: deploy/logs"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--dry-run",
        action="store_true",
        help="run in real time on fake chips, with the calibration if there is one",
    )
    mode.add_argument(
        "--sim",
        action="store_true",
        help="calibrate and walk a miswired robot in MuJoCo (needs the trainer installed)",
    )
    parser.add_argument(
        "--walking-test",
        action="store_true",
        help="with --sim: judge the policy through the whole stack, in place of one run",
    )
    args = parser.parse_args(argv)
    if args.walking_test and not args.sim:
        parser.error("--walking-test needs --sim")
    if args.sim and args.hardware:
        parser.error("--sim calibrates a robot of its own, and takes no --hardware")
    return args


def drive(args: argparse.Namespace, terminal: Any) -> None:
    from biped_runtime import hardware_file
    from biped_runtime.control.clock import Clock
    from biped_runtime.control.loop import real_rig
    from biped_runtime.control.run import run
    from biped_runtime.errors import RobotError
    from biped_runtime.fakes.robot import nominal_calibration, upright_robot
    from biped_runtime.fakes.scripted_operator import ScriptedOperator

    policy = command_line.load_policy(args.policy, terminal.say)
    path = args.hardware or command_line.HARDWARE
    duration_s = args.seconds or (None if terminal.interactive else UNATTENDED_S)
    if args.sim:
        if not importlib.util.find_spec("mjx_biped"):
            raise RobotError("--sim needs the trainer: run it with the project's .venv/bin/python")
        import simulated_robot

        if args.walking_test:
            simulated_robot.report_walking_test(policy, terminal)
        else:
            simulated_robot.walk(policy, terminal, args.logs, duration_s)
        return
    if args.dry_run and not (args.hardware or path.exists()):
        calibration = nominal_calibration(policy)
        terminal.say("Calibration: none yet, so a nominal one")
    else:
        calibration = hardware_file.load(path)
        terminal.say(f"Calibration: {path}")
    if args.dry_run:
        robot = upright_robot(calibration)
        operator = ScriptedOperator(robot, policy, terminal, types=not terminal.interactive)
        rig = operator.rig(Clock(), watchdog=True)
    else:
        rig = real_rig(calibration.wiring, terminal)
    run(rig, policy, calibration, args.logs, duration_s)


def main(argv: Optional[List[str]] = None) -> int:
    return command_line.run_on_terminal(drive, parse(argv))


if __name__ == "__main__":
    sys.exit(main())
