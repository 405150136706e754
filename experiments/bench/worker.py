"""Calls `module.function` of this package with JSON arguments, and prints what it reports."""

import importlib
import json
import os
import sys
from typing import Any

from experiments.bench.jobs import MARK
from mjx_biped import cli, machine


def began() -> float:
    """When the benchmark started this process."""
    return float(os.environ["BENCH_BEGAN"])


def report(result: dict[str, Any]) -> None:
    print(f"\n{MARK}{json.dumps(result)}", flush=True)


def main() -> int:
    module, _, function = sys.argv[1].partition(".")
    if module == "peers":  # they simulate and learn in turn, so each of the two gets every core
        os.environ.setdefault("PJRT_NPROC", str(machine.cores()))
    machine.prepare()
    found = getattr(importlib.import_module(f"experiments.bench.{module}"), function)
    found(*json.loads(sys.argv[2]))
    return 0


if __name__ == "__main__":
    cli.run(main)
