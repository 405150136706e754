"""Keeps every worker busy, and enters what they bring back. The only writer of a sweep's folder."""

import collections
import math
import shutil
from collections.abc import Callable
from typing import Any

from mjx_biped.errors import UserError
from mjx_biped.search import parcels
from mjx_biped.search.crew import Crew, Seat
from mjx_biped.search.ledger import Candidate, Ledger
from mjx_biped.search.parcels import Job, News, WorkerLostError
from mjx_biped.search.worker import Place

TRIALS = "trials"
ATTEMPTS = 3  # workers that a trial may lose before it is taken for the cause
GRACE = 1 / 3  # of a trial's budget, before which it is not pruned


class Dispatcher:
    """`together` is the most seeds in one program; without it, all on a GPU and one on a CPU."""

    def __init__(self, ledger: Ledger, crew: Crew, together: int | None = None) -> None:
        self.ledger, self.seats, self._crew, self._together = ledger, crew.seats, crew, together
        self.notices: list[str] = []
        self._losses: collections.Counter[str] = collections.Counter()
        self._pruned = {
            x.number
            for x in ledger.candidates
            if any(result["status"] == "pruned" for result in x.results.values())
        }

    def run(self, stop: Callable[[], bool], show: Callable[["Dispatcher"], None]) -> None:
        """Until every trial has ended, or `stop()` is true."""
        try:
            while self.ledger.trials_left() and not stop():
                self._crew.hire(self.ledger.trials_left())
                for place, seat in list(self.seats.items()):
                    if seat.answer and seat.answer.done():
                        self._take(place, seat, seat.answer.result())
                for place, seat in list(self.seats.items()):
                    if not seat.answer:
                        self._assign(place, seat)
                show(self)
                self._crew.wait()
        finally:
            for place in list(self.seats):
                self._crew.release(place)

    def _assign(self, place: Place, seat: Seat) -> None:
        ledger, plan = self.ledger, self.ledger.plan
        while found := self._unclaimed():
            candidate, seeds = found
            try:
                config = plan.sweep.config(candidate.choice)
            except UserError as error:  # drawn values that are fine alone, but not together
                self._end_unrun(candidate, seeds, "failed", str(error))
                continue
            if candidate.number in self._pruned:
                self._end_unrun(candidate, seeds, "pruned", "")
                continue
            # Fewer than all, if otherwise a GPU would be left with nothing.
            places = len(self._crew.pool.places()) or 1
            share = math.ceil(plan.sweep.size * len(ledger.seeds) / places)
            seeds = seeds[: self._together or (share if place.accelerated else 1)]
            if self._losses[candidate.name(seeds[0])] > 1:  # memory may be what killed them
                seeds = seeds[:1]
            config = config.model_copy(update={"wandb": bool(self._crew.wandb_group)})
            inputs = {path: plan.inputs[path] for path in parcels.paths_in(config)}
            job = Job(config, {seed: candidate.name(seed) for seed in seeds}, inputs)
            seat.candidate, seat.running = candidate, {seed: News(seed, 0, []) for seed in seeds}
            seat.answer = seat.link.call("begin", job)
            return
        self._crew.release(place)

    def _unclaimed(self) -> tuple[Candidate, list[int]] | None:
        seats = self.seats.values()
        taken = {(x.candidate.number, seed) for x in seats if x.candidate for seed in x.running}
        for candidate in self.ledger.candidates:
            left = self.ledger.left(candidate)
            if seeds := [seed for seed in left if (candidate.number, seed) not in taken]:
                return candidate, seeds
        new = self.ledger.ask()
        return (new, list(self.ledger.seeds)) if new else None

    def _take(self, place: Place, seat: Seat, answer: Any) -> None:
        seat.answer = None
        if isinstance(answer, WorkerLostError):
            self._lose(place, seat, str(answer))
            return
        seat.ready = True
        if not (candidate := seat.candidate):
            return
        for news in answer:
            if len(news.validations) > len(seat.running[news.seed].validations):
                self._consider_pruning(candidate, news)
            seat.running[news.seed] = news
            if news.status != "running":
                self._enter(candidate, seat.running.pop(news.seed), place.name)
        if seat.running:
            seat.answer = seat.link.call("go_on", candidate.number in self._pruned)
        else:
            seat.candidate = None

    def _consider_pruning(self, candidate: Candidate, news: News) -> None:
        plan = self.ledger.plan
        if plan.sweep.prunes and news.seed == self.ledger.seeds[0]:
            value = plan.goal.of(news.validations)
            hopeless = self.ledger.hopeless(candidate, len(news.validations), value)
            if hopeless and GRACE <= news.progress < 1:
                self._pruned.add(candidate.number)

    def _lose(self, place: Place, seat: Seat, cause: str) -> None:
        self._crew.lose(place, cause)
        self.notices.append(f"Lost the worker on {place.name}: {cause}")
        for seed in seat.running:
            assert seat.candidate
            self._losses[name := seat.candidate.name(seed)] += 1
            if self._losses[name] >= ATTEMPTS:
                why = f"its worker was lost {ATTEMPTS} times; the last time, {cause}"
                self._end_unrun(seat.candidate, [seed], "failed", why)

    def _end_unrun(self, candidate: Candidate, seeds: list[int], status: str, cause: str) -> None:
        for seed in seeds:
            self._enter(candidate, News(seed, 0, [], status, {"cause": cause}), "")

    def _enter(self, candidate: Candidate, news: News, worker: str) -> None:
        folder = self.ledger.folder / TRIALS / candidate.name(news.seed)
        shutil.rmtree(folder, ignore_errors=True)  # from a sweep killed before its next step
        if news.files:
            parcels.unpack(news.files, folder)
        value = self.ledger.plan.goal.of(news.validations)
        result = {"status": news.status, "value": value, "worker": worker, **(news.facts or {})}
        self.ledger.record(candidate, news.seed, result)
        outcome = result["cause"] or f"{self.ledger.plan.goal.measure} {number(value)}"
        self.notices.append(f"{folder.name} {news.status}: {outcome}")


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
