"""Races mjx-biped against Brax's PPO and SAC, then times every interface. The last line is JSON."""

import argparse
import importlib.util
import json
import math
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from experiments.bench import commands, figures, races, timings
from experiments.bench.figures import Figure
from experiments.bench.jobs import Jobs
from experiments.bench.timings import Survey
from mjx_biped import cli
from mjx_biped.errors import UserError

TIMINGS: dict[str, tuple[str, Callable[[Jobs, Survey], Iterator[Figure]]]] = {
    "help": ("Help", commands.helps),
    "startup": ("Start-up", commands.startup),
    "loop": ("The whole loop on walk", timings.loop),
    "simulation": ("Simulation of walk", timings.simulation),
    "tasks": ("Tasks and networks", timings.tasks),
    "updates": ("One update of critic and actor", timings.updates),
    "checkpoint": ("Checkpoints", timings.checkpoint),
    "commands": ("Commands", commands.commands),
    "seeds": ("The default command", commands.seeds),
}
PARTS = [*races.GOALS, *TIMINGS]
ACCELERATOR_MINUTES = 7.5
# Of the time limit, when there is one. What a part leaves unused goes to those after it.
WEIGHTS = {"walk": 10, "flat": 5}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("should be a number above 0")
    return float(text)


def parse() -> argparse.Namespace:
    parser = cli.Parser("", __doc__)
    parser.prog = "python -m experiments.bench"
    add = parser.add_argument
    parts = f"any of {', '.join(PARTS)}; default: all but seeds"
    add("parts", nargs="*", metavar="PART", help=parts)
    add("--budget", type=positive, default=3, metavar="X", help="a peer gets X times our time (3)")
    add("--seed", type=cli.whole(0, 2**31 - 1), default=0, metavar="N", help="of the races (0)")
    add("--warm", action="store_true", help="race with compilation caches that are already filled")
    limit = f"stop after this long; default: {ACCELERATOR_MINUTES} on an accelerator, else no limit"
    add("--minutes", type=positive, metavar="M", help=limit)
    add("--markdown", action="store_true", help="also print the figures as Markdown tables")
    options = parser.parse_intermixed_args()
    for part in set(options.parts) - set(PARTS):
        raise UserError(f"unknown part '{part}'; choose from {', '.join(PARTS)}")
    options.parts = [x for x in PARTS if (x in options.parts if options.parts else x != "seeds")]
    if races.GOALS.keys() & set(options.parts) and not importlib.util.find_spec("brax"):
        raise UserError("the races need Brax; run `make bench`, which installs it")
    return options


def measure(jobs: Jobs, options: argparse.Namespace, survey: Survey) -> dict[str, list[Figure]]:
    found: dict[str, list[Figure]] = {}
    for i, part in enumerate(options.parts):
        print(f"\n{title(part)}")
        if part in races.GOALS:
            share = WEIGHTS[part] / sum(WEIGHTS.get(x, 1) for x in options.parts[i:])
            deadline = time.time() + share * (jobs.deadline - time.time())
            rules = races.Rules(options.seed, options.budget, options.warm, deadline)
            coming = races.race(jobs, part, rules, lambda text: print(f"    {text}", flush=True))
        else:
            coming = TIMINGS[part][1](jobs, survey)
        for figure in coming:
            found.setdefault(part, []).append(figure)
            print(figures.line(figure), flush=True)
    return found


def title(part: str) -> str:
    return f"Race to {races.GOALS[part]}" if part in races.GOALS else TIMINGS[part][0]


def summarize(found: dict[str, list[Figure]]) -> dict[str, object]:
    ratios = [found.get(task, [Figure(task, None)])[-1] for task in races.GOALS]
    overall = races.least("ratio", ratios)
    everything = {f"{part}: {x.name}": x for part, some in found.items() for x in some}
    return {
        "ratio_to_best_peer": overall.value,
        "ratio_is_lower_bound": overall.lower_bound,
        "missed": [name for name, x in everything.items() if x.verdict == "missed"],
        "figures": {
            name: {
                "value": None if x.value == math.inf else x.value,
                **{key: getattr(x, key) for key in ("unit", "lower_bound", "memory_mb")},
            }
            for name, x in everything.items()
        },
    }


def main() -> int:
    began, options = time.time(), parse()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the running job is ended too
    with tempfile.TemporaryDirectory(prefix="mjx-biped-bench-") as scratch:
        jobs = Jobs(Path(scratch))
        surveyed = jobs.call("probes.survey")
        if surveyed.problem:
            raise UserError(f"the trainer does not start: {surveyed.problem}")
        survey = surveyed.results[0]
        minutes = options.minutes or (ACCELERATOR_MINUTES if survey["accelerated"] else math.inf)
        jobs.deadline = began + 60 * minutes
        about = {key: survey[key] for key in ("hardware", "versions")}
        caches = "warm" if options.warm else "cold"
        setting = f"{'. '.join(about.values())}. Races: seed {options.seed}, {caches} caches."
        print(setting, flush=True)
        found = measure(jobs, options, survey)
    seconds = time.time() - began
    print(f"\nDone in {seconds / 60:.1f} minutes.")
    if options.markdown:
        tables = [figures.markdown(title(part), some) for part, some in found.items()]
        print("", setting, *tables, sep="\n\n", end="\n\n")
    print(json.dumps(summarize(found) | about | {"seed": options.seed, "seconds": seconds}))
    return 1 if jobs.crashes else 0


if __name__ == "__main__":
    cli.run(main)
