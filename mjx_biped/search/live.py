"""A live table on a terminal; in a log file, a line for each event and one now and then."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.table import Table

from mjx_biped.search import results
from mjx_biped.search.results import number
from mjx_biped.search.scheduler import Scheduler
from mjx_biped.search.study import Study
from mjx_biped.search.sweep_file import describe

REDRAW_S, LINE_EVERY_S = 1, 60
BEST_SHOWN = 5


def standings(study: Study) -> Table:
    columns, rows = results.ranking(study)
    table = Table(*columns, box=None)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows[: 2 * BEST_SHOWN]:
        table.add_row(*row)
    return table


@contextlib.contextmanager
def display(console: Console) -> Iterator[Callable[[Scheduler], None]]:
    shown_at = time.monotonic()
    with contextlib.ExitStack() as stack:
        live = Live(console=console, auto_refresh=False, transient=True)
        if console.is_terminal:
            stack.enter_context(live)

        def show(scheduler: Scheduler) -> None:
            nonlocal shown_at
            if scheduler.notices:
                results.write(scheduler.study)
            while scheduler.notices:
                console.print(scheduler.notices.pop(0))
            if time.monotonic() - shown_at >= (REDRAW_S if console.is_terminal else LINE_EVERY_S):
                shown_at = time.monotonic()
                if console.is_terminal:
                    live.update(_table(scheduler), refresh=True)
                else:
                    console.print(_summary(scheduler))

        yield show


def _summary(scheduler: Scheduler) -> str:
    waiting = "" if scheduler.ready else "; waiting for a worker"
    return f"Trials left: {scheduler.study.trials_left()}{waiting}"


def _table(scheduler: Scheduler) -> Table:
    study, goal = scheduler.study, scheduler.study.plan.goal
    table = Table("Trial", "Where", "Done", goal.measure, box=None, caption_justify="left")
    table.add_column("Settings", overflow="fold")
    table.caption = _summary(scheduler)
    for name, (candidate, _, slot, status) in scheduler.running.items():
        done = f"{status.progress:.0%}" if status.progress else "starting"
        value = number(goal.of(status.validations))
        table.add_row(name, slot.name, done, value, describe(candidate.choice))
    for rank, x in enumerate(study.ranked()[:BEST_SHOWN], 1):
        done = f"{x.finished}/{len(study.seeds)}"
        table.add_row(f"{x.number:03}", f"rank {rank}", done, number(x.value), describe(x.choice))
    return table
