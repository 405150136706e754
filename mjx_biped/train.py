"""Trains a policy, judges it, and leaves both in a run's folder."""

import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psutil
from rich.console import Console

from mjx_biped import cli, machine, run_folder
from mjx_biped.errors import UserError
from mjx_biped.settings import flags, presets
from mjx_biped.settings.config import Config, read_layer, resolve


def parse(argv: list[str]) -> tuple[Config, Path | None, Path | None]:
    """The settings, the folder to write and the folder to resume."""
    parser = cli.Parser("train", __doc__)
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help="the run's folder; default: runs/TASK-ALGO-N")
    add("--config", type=Path, metavar="FILE", help="a TOML file of settings; flags win over it")
    add("--resume", type=Path, metavar="DIR", help="continue a run, with the settings that it had")
    options, layers = flags.parse(parser, argv)
    if not options.resume:
        if options.out:
            run_folder.check_unused(options.out)
        first = [read_layer(options.config)] if options.config else []
        return resolve(*first, *layers), options.out, None

    run_folder.require_run(options.resume)
    stored = read_layer(options.resume / run_folder.CONFIG)
    config = resolve(stored)
    elsewhere = options.out and options.out.resolve() != options.resume.resolve()
    if options.config or elsewhere or resolve(stored, *layers) != config:
        raise UserError("--resume keeps a run's settings; to change any, use --init-from instead")
    return config, None, options.resume


def main() -> int:
    began = time.time() - min(time.time() - psutil.Process().create_time(), 5)
    config, out, resume = parse(sys.argv[1:])
    machine.prepare()
    from mjx_biped.training import progress
    from mjx_biped.training.run import Run

    console = cli.console()
    run = Run(config, began)
    config = run.config
    budget = f"{config.steps:,} steps" if config.steps else f"{config.minutes:g} minutes"
    physics = {"cpu": "C MuJoCo", "mjx": "MJX", "warp": "MJX Warp"}[config.backend]
    console.print(f"Device: {run.device}. Physics: {physics}, {run.loop.robots} robots.")
    run.prepare(resume)
    folder = resume or run_folder.claim(out, f"{config.task}-{config.algo}")
    console.print(f"Training {config.algo} on {config.task} for {budget}, in {folder}")

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # nohup
            signal.signal(number, lambda *_: stop.set())
    resume_line = cli.command_line("train", "--resume", folder)
    try:
        with run_folder.locked(folder), progress.display(console) as show:
            summary = run.train(folder, stop.is_set, show)
    except OSError as error:
        raise UserError(f"{error}; when that is mended, run: {resume_line}") from error
    if summary["status"] == "interrupted":
        console.print(f"Stopped and saved at {run.steps:,} steps. To go on:\n  {resume_line}")
        return 130
    _print_verdict(console, folder, config, summary)
    return 0


def _print_verdict(console: Console, folder: Path, config: Config, summary: dict[str, Any]) -> None:
    from mjx_biped.evaluation.judges import judge_for
    from mjx_biped.evaluation.tables import print_limits

    console.print(
        f"Done in {summary['timings_s']['total']:.0f} s. {folder / run_folder.POLICY} is the best "
        f"policy, from step {summary['policy_steps']:,}.\n"
    )
    print_limits(console, judge_for(config.task).LIMITS, summary["verdict"])
    console.print(f"Watch it:\n  {cli.command_line('play', folder)}")
    if not summary["verdict"]["passed"]:
        again = "--config", folder / run_folder.CONFIG, "--init-from", folder, "--minutes", 10
        console.print(f"Next, train it further:\n  {cli.command_line('train', *again)}")
    elif config.task in presets.FOR_THE_ROBOT:
        console.print(f"Next, make it the robot's policy:\n  {cli.command_line('export', folder)}")
    else:
        console.print(f"Next, plot the run:\n  {cli.command_line('report', folder)}")


if __name__ == "__main__":
    cli.run(main)
