"""Times short trials that differ in learning rate: as one sweep, then as cold `train` commands.

Every command starts with an empty compilation cache. Run it on a quiet machine.
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tomli_w

from biped_runtime import Policy
from mjx_biped import machine


def timed(folder: Path, *arguments: object) -> np.ndarray:
    """Seconds on the clock, and on the CPU."""

    def now() -> np.ndarray:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.monotonic(), used.ru_utime + used.ru_stime])

    cold = os.environ | {"JAX_COMPILATION_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
    command, start = [sys.executable, "-m", *map(str, arguments)], now()
    if subprocess.run(command, env=cold, stdout=subprocess.DEVNULL).returncode > 1:
        sys.exit(2)  # 1 only means that a short run failed its test
    return now() - start


def same_policy(*runs: Path) -> bool:
    first, second = (Policy.load(run / "policy.npz").network.layers for run in runs)
    return all(
        np.array_equal(a, b)
        for pair in zip(first, second, strict=True)
        for a, b in zip(*pair, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--workers", type=int, default=1, help="1 shows what sharing alone saves")
    parser.add_argument("--trains", type=int, help="time only this many of the train commands")
    options = parser.parse_args()
    rates = np.geomspace(5e-4, 5e-3, options.trials).tolist()
    base = {"task": "flat", "validations": 1}
    table = {"steps": options.steps, "base": base, "vary": {"learning_rate": rates}}
    print(f"{machine.cores()} cores, load {os.getloadavg()[0]:.1f}", flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name), Path(name, "sweep")
        (file := folder / "rates.toml").write_text(tomli_w.dumps(table))
        sweep = timed(folder, "mjx_biped.sweep", file, "--out", out, "--workers", options.workers)
        rows = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
        print(f"sweep: {sweep[0]:.0f} s, {sweep[1]:.0f} s of CPU")
        print("compilations in each trial:", *(row["compilations"] for row in rows), flush=True)

        trains = []
        for row in rows[::-1][: options.trains]:
            trial, run = out / "trials" / row["trial"], folder / row["trial"]
            took = timed(folder, "mjx_biped.train", "--config", trial / "config.toml", "--out", run)
            policy = "the same policy" if same_policy(trial, run) else "A DIFFERENT POLICY"
            print(
                f"train {trial.name}: {took[0]:.0f} s, {took[1]:.0f} s of CPU, {policy}", flush=True
            )
            trains.append(took)
    if len(trains) == len(rows):
        total = np.sum(trains, axis=0)
        shares = sweep / total
        print(f"{len(rows)} trains: {total[0]:.0f} s, {total[1]:.0f} s of CPU")
        print(f"the sweep took {shares[0]:.0%} of their time, and {shares[1]:.0%} of their CPU")


if __name__ == "__main__":
    main()
