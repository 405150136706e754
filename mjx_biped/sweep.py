"""Trains many runs from one file, on this machine or a Ray cluster. The same command resumes."""

import argparse
import contextlib
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from mjx_biped import cli, machine, run_folder
from mjx_biped.errors import UserError
from mjx_biped.search import sweep_file
from mjx_biped.settings.presets import FOR_THE_ROBOT

if TYPE_CHECKING:
    from mjx_biped.search.ledger import Ledger

SCRATCH = "running"


def parse() -> argparse.Namespace:
    parser = cli.Parser("sweep", __doc__)
    add, count = parser.add_argument, cli.whole(1, 4096)
    default = "a sweep file (see docs/sweeps.md); default: the four algorithms on `flat`"
    add("file", type=Path, nargs="?", default=sweep_file.COMPARISON, metavar="FILE", help=default)
    add("--out", type=Path, metavar="DIR", help="the sweep's folder; default: sweeps/FILE's name")
    add("--check", action="store_true", help="check the file and count its trials; train nothing")
    add("--ray", metavar="ADDRESS", help="run trials on this Ray cluster: HOST:PORT, or auto")
    add("--workers", type=count, metavar="N", help="at most; default: one a GPU, or else a core")
    add("--together", type=count, metavar="N", help="seeds in one program; default: all on a GPU")
    add("--wandb", action="store_true", help="log trials to Weights & Biases, as one group")
    return parser.parse_args()


def main() -> int:
    options = parse()
    sweep = sweep_file.read(options.file)
    out = options.out or Path("sweeps", options.file.stem)
    environment = dict(os.environ)
    machine.prepare(cpu_only=True)
    from mjx_biped.search import ledger as ledgers
    from mjx_biped.search import plan as plans

    plan, console = plans.make(sweep), cli.console()
    seeds = len(sweep.header.seeds)
    console.print(
        f"Trials: {sweep.size * seeds} (candidates: {sweep.size}, seeds: {seeds}). "
        f"Search: {sweep.header.search}. Goal: {plan.goal.measure}."
    )
    if options.check:
        return 0
    ledgers.claim(out)
    again = cli.command_line("sweep", *sys.argv[1:])
    with run_folder.locked(out):
        ledger = ledgers.Ledger(plan, out)
        if ledger.trials_left():
            _train(console, ledger, options, environment)
        if left := ledger.trials_left():
            console.print(f"Stopped. Trials left: {left}. To go on:\n  {again}")
            return 130
        return _conclude(console, ledger)


def _train(
    console: Console, ledger: "Ledger", options: argparse.Namespace, environment: dict[str, str]
) -> None:
    from mjx_biped.search import dispatch, live, local
    from mjx_biped.search.crew import Crew
    from mjx_biped.search.ledger import ERRORS
    from mjx_biped.search.worker import Pool

    scratch, left = (ledger.folder / SCRATCH).resolve(), ledger.trials_left()
    with contextlib.ExitStack() as stack:
        shutil.rmtree(scratch, ignore_errors=True)
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        pool: Pool
        if options.ray:
            from mjx_biped.search import cluster

            pool = stack.enter_context(cluster.connect(options.ray, environment, options.workers))
        else:
            pool = local.LocalPool(environment, options.workers, left)
        names = ", ".join(place.name for place in pool.places()) or "none yet"
        console.print(f"Trials left: {left}, in {ledger.folder}. Workers: {names}.")

        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        group = ledger.folder.resolve().name if options.wandb else None
        crew = Crew(pool, None if options.ray else scratch, group)
        dispatcher = dispatch.Dispatcher(ledger, crew, options.together)
        try:
            dispatcher.run(stop.is_set, stack.enter_context(live.display(console)))
        except (UserError, OSError, *ERRORS) as error:
            raise UserError(f"{error}; when that is mended, the same command goes on") from error


def _conclude(console: Console, ledger: "Ledger") -> int:
    from biped_runtime import Policy
    from mjx_biped.search import live, report, results

    results.write(ledger)
    console.print(live.standings(ledger), soft_wrap=False)
    console.print(f"Every trial: {ledger.folder / results.CSV}\nReport: {report.write(ledger)}")
    trial, best = results.best_trial(ledger), ledger.folder / results.BEST
    if not trial:
        print(f"error: no trial finished; {results.CSV} has the causes", file=sys.stderr)
        return 1
    policy = Policy.load(best / run_folder.POLICY)
    console.print(
        f"Best: {trial.name}, in {best}. It {'passed' if policy.passed else 'failed'} its test."
    )
    retrain = cli.command_line("train", "--config", best / run_folder.CONFIG)
    console.print(f"Train with its settings:\n  {retrain}")
    if policy.passed and policy.about["task"] in FOR_THE_ROBOT:
        console.print(f"Make it the robot's policy:\n  {cli.command_line('export', best)}")
    return 0


if __name__ == "__main__":
    cli.run(main)
