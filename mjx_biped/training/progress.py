"""A progress bar on a terminal, and an occasional line in a log file."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from mjx_biped.training.logs import Row

LINE_EVERY_S = 15


def describe(row: Row) -> str:
    minutes, seconds = divmod(round(row["seconds_left"]), 60)
    speed = f"{row['steps_per_s']:,.0f} steps/s"
    return f"{row['steps'] / 1e6:.2f}M steps  {speed}  {minutes}:{seconds:02} of training left"


@contextlib.contextmanager
def display(console: Console) -> Iterator[Callable[[Row], None]]:
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
    printed_at = time.time()
    with Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("starting", total=1)

        def show(row: Row) -> None:
            nonlocal printed_at
            bar.update(task, completed=row["progress"], description=describe(row), refresh=True)
            if not console.is_terminal and row["time"] - printed_at >= LINE_EVERY_S:
                printed_at = row["time"]
                console.print(f"{row['progress']:4.0%}  {describe(row)}")

        yield show
