"""What the sweep's tests share."""

import csv

import tomli_w
from helpers import TINY

# A robot that falls at once makes judging, which would be most of a trial, quick.
QUICK = TINY | {"task": "flat", "actions.swing_fold_rad": 1.0}
STEPS = 800


def write_sweep(folder, base=(), **table):
    path = folder / "rates.toml"
    path.write_text(tomli_w.dumps({"steps": STEPS, "base": QUICK | dict(base), **table}))
    return path


def rows(out):
    with (out / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))
