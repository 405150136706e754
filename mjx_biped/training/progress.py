"""A progress bar on a terminal, and an occasional line in a log file."""

import contextlib
import math
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from mjx_biped.training.logs import Row

LINE_EVERY_S = 15


def describe(row: Row) -> str:
    minutes, seconds = divmod(round(row["seconds_left"]), 60)
    falls = f"{row['falls'] / row['episodes']:.0%}" if row["episodes"] else "-"
    return (
        f"{row['steps'] / 1e6:.2f}M steps  {row['steps_per_s']:,.0f} steps/s  "
        f"falls {falls}  {minutes}:{seconds:02} left"
    )


@contextlib.contextmanager
def display(console: Console) -> Iterator[Callable[[Row], None]]:
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
    printed_s = -math.inf
    with Progress(
        *columns, console=console, auto_refresh=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("compiling", total=1)

        def show(row: Row) -> None:
            nonlocal printed_s
            if printed_s == -math.inf:  # this row's speed is that of compilation
                printed_s = row["seconds"]
                return
            bar.update(task, completed=row["progress"], description=describe(row), refresh=True)
            if not console.is_terminal and row["seconds"] - printed_s >= LINE_EVERY_S:
                printed_s = row["seconds"]
                console.print(f"{row['progress']:4.0%}  {describe(row)}")

        yield show
