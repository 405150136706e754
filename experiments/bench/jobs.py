"""Runs each measurement in a process of its own, so that its time and memory are its alone."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from experiments.bench.figures import Figure, Target

ROOT = Path(__file__).parents[2]
MARK = "bench: "  # starts a worker's results, among whatever its libraries print
OUT_OF_TIME = "out of time; raise --minutes"
REFUSED = 2  # a command's exit status for what it cannot do on this machine
TRACEBACK = "Traceback (most recent call last)"
POLL_S = 0.005


class Outcome(NamedTuple):
    seconds: float
    memory_mb: float
    results: list[dict[str, Any]]
    problem: str  # empty if there was none

    @property
    def failed(self) -> bool:
        return self.problem not in ("", OUT_OF_TIME)

    def figure(self, name: str, target: Target | None = None) -> Figure:
        """How long the process took."""
        if self.problem:
            return Figure(name, None, note=self.problem, target=target)
        return Figure(name, self.seconds, "s", memory_mb=self.memory_mb, target=target)


class Jobs:
    """Whatever still runs at `deadline` is ended, and nothing starts after it."""

    def __init__(self, scratch: Path, deadline: float = math.inf) -> None:
        self.scratch, self.deadline = scratch, deadline
        self.cache = self.folder()  # of compiled code; the user's own is left alone
        self.crashes = 0

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def call(self, function: str, *arguments: Any, **options: Any) -> Outcome:
        """`function` is `module.name` in this package; see `worker`."""
        words = ["-m", "experiments.bench.worker", function, json.dumps(arguments)]
        return self.run(words, **options)

    def run(
        self,
        words: Sequence[object],
        cache: Path | None = None,
        allowed_s: float = math.inf,
        until: Callable[[], bool] = lambda: False,
        fine: tuple[int, ...] = (0,),
        heard: Callable[[dict[str, Any]], None] = lambda result: None,
    ) -> Outcome:
        """Runs Python with these arguments until it exits, or `until()` is true."""
        start = time.time()
        deadline = min(self.deadline, start + allowed_s)
        if start >= deadline:
            return Outcome(0, 0, [], OUT_OF_TIME)
        logs = self.folder()
        environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": str(cache or self.cache),
            "BENCH_BEGAN": str(start),
        }
        with (logs / "out").open("w") as out, (logs / "err").open("w") as err:
            command = [sys.executable, *map(str, words)]
            process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=out, stderr=err)
        results: list[dict[str, Any]] = []
        ended_by_us: str | None = None
        try:
            with (logs / "out").open() as printed:
                pending, pid = "", 0
                while not pid:
                    time.sleep(max(POLL_S, min((time.time() - start) / 200, 0.1)))
                    pid, status, usage = os.wait4(process.pid, os.WNOHANG)
                    if ended_by_us is None:
                        seconds = time.time() - start
                        if not pid and ((done := until()) or time.time() > deadline):
                            ended_by_us = "" if done else OUT_OF_TIME
                            os.kill(process.pid, signal.SIGKILL)  # Popen.kill would reap it
                    *lines, pending = (pending + printed.read()).split("\n")
                    for line in filter(lambda line: line.startswith(MARK), lines):
                        results.append(json.loads(line.removeprefix(MARK)))
                        heard(results[-1])
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            process.kill()
            process.wait()
        problem = ended_by_us or ""
        errors = (logs / "err").read_text(errors="replace").strip()
        crashed = process.returncode and (process.returncode not in fine or TRACEBACK in errors)
        if ended_by_us is None and crashed:
            last = errors.rpartition("\n")[2]
            problem = last.removeprefix("error: ") or f"exit status {process.returncode}"
            if process.returncode != REFUSED:
                self.crashes += 1
                print(errors, file=sys.stderr)
        megabyte = 2**20 if sys.platform == "darwin" else 2**10
        return Outcome(seconds, usage.ru_maxrss / megabyte, results, problem)
