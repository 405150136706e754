"""A run's metrics: `metrics.jsonl`, TensorBoard and, if asked for, Weights & Biases."""

import json
from pathlib import Path
from typing import Any

from mjx_biped import run_folder
from mjx_biped.errors import HaltError
from mjx_biped.settings.config import Config

Row = dict[str, float]


def summarize(totals: Row) -> Row:
    """Turns the loop's sums into means."""
    row = {name: totals[name] for name in ("episodes", "falls")} | {"nan_resets": totals["broken"]}
    if totals["episodes"]:
        row["episode/score"] = totals["score"] / totals["episodes"]
        row["episode/length"] = totals["length"] / totals["episodes"]
    counts = dict.fromkeys(("reward", "terrain"), max(totals["valid"], 1)) | {
        "learner": totals["iterations"]
    }
    return row | {k: x / counts[k.split("/")[0]] for k, x in totals.items() if "/" in k}


class Logs:
    """Drops what was logged after `steps`: a resumed run goes through those steps again."""

    def __init__(self, folder: Path, config: Config, steps: int, run_id: str) -> None:
        from tensorboardX.event_file_writer import EventsWriter

        self._path = folder / run_folder.METRICS
        self._wandb = _start_wandb(folder, config, run_id) if config.wandb else None
        kept = [row for row in run_folder.read_metrics(folder) if row["steps"] <= steps]
        run_folder.write_whole(self._path, "".join(json.dumps(row) + "\n" for row in kept))
        events = folder / run_folder.EVENTS
        events.mkdir(exist_ok=True)
        for old in events.glob("events.*"):
            old.unlink()
        # Unlike SummaryWriter, this writes in our thread, so a full disk cannot hang the run.
        self._events = EventsWriter(str(events.resolve() / "events"))
        for row in kept:
            self._add_event(row)

    def write(self, row: Row) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        self._add_event(row)
        if self._wandb:
            self._wandb.log(row)

    def close(self) -> None:
        if self._wandb:
            self._wandb.finish()
        self._events.close()

    def _add_event(self, row: Row) -> None:
        from tensorboardX.proto.event_pb2 import Event

        event = Event(step=int(row["steps"]), wall_time=row["time"])
        for name in row.keys() - {"steps", "time"}:
            event.summary.value.add(tag=name, simple_value=row[name])
        self._events.write_event(event)
        self._events.flush()


def _start_wandb(folder: Path, config: Config, run_id: str) -> Any:
    import wandb

    try:
        run = wandb.init(
            project="mjx-biped",
            name=folder.name,
            id=run_id,
            resume="allow",
            dir=folder,
            config=config.table(),
            settings=wandb.Settings(console="off", quiet=True),
        )
    except wandb.Error as error:
        raise HaltError(f"--wandb: {error}") from error
    run.define_metric("*", step_metric="steps")
    return run
