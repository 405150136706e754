"""A live table on a terminal; in a log file, a line for each event and one now and then."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.table import Table

from mjx_biped.search import results
from mjx_biped.search.dispatch import Dispatcher, number
from mjx_biped.search.ledger import Ledger
from mjx_biped.search.sweep_file import describe

REDRAW_S, LINE_EVERY_S = 1, 60
BEST_SHOWN = 5


def standings(ledger: Ledger) -> Table:
    columns, rows = results.ranking(ledger)
    table = Table(*columns, box=None)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows[: 2 * BEST_SHOWN]:
        table.add_row(*row)
    return table


@contextlib.contextmanager
def display(console: Console) -> Iterator[Callable[[Dispatcher], None]]:
    shown_at = time.monotonic()
    with contextlib.ExitStack() as stack:
        live = Live(console=console, auto_refresh=False, transient=True)
        if console.is_terminal:
            stack.enter_context(live)

        def show(dispatcher: Dispatcher) -> None:
            nonlocal shown_at
            if dispatcher.notices:
                results.write(dispatcher.ledger)
            while dispatcher.notices:
                console.print(dispatcher.notices.pop(0))
            if time.monotonic() - shown_at >= (REDRAW_S if console.is_terminal else LINE_EVERY_S):
                shown_at = time.monotonic()
                if console.is_terminal:
                    live.update(_table(dispatcher), refresh=True)
                else:
                    console.print(_summary(dispatcher))

        yield show


def _summary(dispatcher: Dispatcher) -> str:
    ready = sum(seat.ready for seat in dispatcher.seats.values())
    waiting = "" if ready else "; waiting for a worker"
    return f"Trials left: {dispatcher.ledger.trials_left()}{waiting}"


def _table(dispatcher: Dispatcher) -> Table:
    ledger, goal = dispatcher.ledger, dispatcher.ledger.plan.goal
    table = Table("Trial", "Where", "Done", goal.measure, box=None, caption_justify="left")
    table.add_column("Settings", overflow="fold")
    table.caption = _summary(dispatcher)
    for place, seat in dispatcher.seats.items():
        for seed, news in seat.running.items():
            assert seat.candidate
            done = f"{news.progress:.0%}" if news.progress else "starting"
            value, settings = number(goal.of(news.validations)), describe(seat.candidate.choice)
            table.add_row(seat.candidate.name(seed), place.name, done, value, settings)
    for rank, x in enumerate(ledger.ranked()[:BEST_SHOWN], 1):
        done = f"{x.finished}/{len(ledger.seeds)}"
        table.add_row(f"{x.number:03}", f"rank {rank}", done, number(x.value), describe(x.choice))
    return table
