"""Starts workers while there is work for them, and gives up on places where none can start."""

import collections
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mjx_biped.errors import UserError
from mjx_biped.search.ledger import Candidate
from mjx_biped.search.parcels import News
from mjx_biped.search.worker import Link, Place, Pool

STARTS = 3
RETRY_S = 3  # long enough for a pool to notice that the place is gone
PATIENCE_S = 60  # after which another place is tried too: this one may be busy with other work
TICK_S = 0.25


@dataclass
class Seat:
    """A worker, and what it is doing."""

    link: Link
    answer: Future[Any] | None
    started_at: float = field(default_factory=time.monotonic)
    ready: bool = False
    candidate: Candidate | None = None
    running: dict[int, News] = field(default_factory=dict)  # by seed


class Crew:
    """`scratch` is for the workers' own folders; None where they share no disk with us."""

    def __init__(self, pool: Pool, scratch: Path | None, wandb_group: str | None) -> None:
        self.pool, self.wandb_group, self._scratch = pool, wandb_group, scratch
        self.seats: dict[Place, Seat] = {}
        self._failed_starts: dict[Place, list[float]] = collections.defaultdict(list)

    def hire(self, trials_left: int) -> None:
        now = time.monotonic()
        for seat in self.seats.values():
            coming = not seat.running and (seat.ready or now - seat.started_at < PATIENCE_S)
            trials_left -= len(seat.running) + coming
        for place in self.pool.places():
            failed = self._failed_starts[place]
            resting = failed and (len(failed) >= STARTS or now - failed[-1] < RETRY_S)
            if trials_left > 0 and place not in self.seats and not resting:
                link = self.pool.start(place)
                answer = link.call("set_up", place, self._scratch, self.wandb_group)
                self.seats[place] = Seat(link, answer)
                trials_left -= 1

    def wait(self) -> None:
        if awaited := [seat.answer for seat in self.seats.values() if seat.answer]:
            wait(awaited, TICK_S, FIRST_COMPLETED)
        else:
            time.sleep(TICK_S)

    def release(self, place: Place) -> None:
        self.seats.pop(place).link.close()

    def lose(self, place: Place, cause: str) -> None:
        if not self.seats[place].ready:
            self._failed_starts[place].append(time.monotonic())
        self.release(place)
        places = self.pool.places()
        if places and all(len(self._failed_starts[x]) >= STARTS for x in places):
            raise UserError(f"no worker can start: {cause}")
