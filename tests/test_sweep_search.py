"""Choosing, pruning, ranking and recovering, with scripted workers in place of training."""

import math
import sqlite3
from concurrent.futures import Future
from statistics import median

import pytest
from test_sweep_helpers import rows, write_sweep

from mjx_biped.errors import UserError
from mjx_biped.search import crew, ledger, plan, report, results, sweep_file
from mjx_biped.search.dispatch import Dispatcher
from mjx_biped.search.parcels import News, WorkerLostError
from mjx_biped.search.worker import Place

RATES = {"low": 1e-5, "high": 1e-1, "log": True}
VALIDATIONS = 4


def score(config, seed):
    """Best at a rate of 1e-3, whatever the other settings."""
    return 100 - 10 * abs(math.log10(config.agent.learning_rate) + 3) + seed


class Scripted:
    """A pool whose workers answer at once, and die where `deadly(config)` says so."""

    def __init__(self, places=1, accelerated=False, deadly=lambda config: False, score=score):
        self._places = [Place(f"place {i}", accelerated) for i in range(places)]
        self.deadly, self.score, self.jobs = deadly, score, []

    def places(self):
        return self._places

    def start(self, place):
        return ScriptedWorker(self)


class ScriptedWorker:
    def __init__(self, pool):
        self.pool = pool

    def call(self, method, *arguments):
        answer = Future()
        answer.set_result(getattr(self, method)(*arguments))
        return answer

    def set_up(self, *_):
        return WorkerLostError("no JAX") if self.pool.deadly(None) else None

    def close(self):
        pass

    def begin(self, job):
        self.pool.jobs.append(job)
        self.job, self.step = job, 0
        return WorkerLostError("killed") if self.pool.deadly(job.config) else self.go_on(False)

    def go_on(self, pruned):
        self.step += not pruned
        status = "pruned" if pruned else "finished" if self.step == VALIDATIONS else "running"
        news = []
        for seed, name in self.job.names.items():
            value = self.pool.score(self.job.config, seed)
            seen = [{"merit": value, "speed_error_m_s": value}] * self.step
            files = {"config.toml": name.encode(), "policy.npz": b""}
            news.append(News(seed, self.step / VALIDATIONS, seen, status, {"cause": ""}, files))
        return news


def opened(path):
    ledger.claim(out := path.parent / "out 100%?")
    return ledger.Ledger(plan.make(sweep_file.read(path)), out)


def sweep(path, pool, stop=lambda: False):
    book = opened(path)
    Dispatcher(book, crew.Crew(pool, None, None)).run(stop, lambda _: None)
    results.write(book)
    return book


def test_tpe_closes_in_on_the_best_and_the_report_finds_what_mattered(tmp_path):
    vary = {
        "learning_rate": RATES,
        "gamma": {"low": 0.9, "high": 0.99},
        "n_step": {"low": 1, "high": 5},
    }
    book = sweep(write_sweep(tmp_path, search="tpe", candidates=30, vary=vary), Scripted())
    values = [x.value for x in book.candidates]
    assert median(values[-10:]) > 93 > median(values[:10])  # at random it is 90
    assert {type(x.choice["agent.n_step"]) for x in book.candidates} == {int}
    assert next(iter(report.importances(book))) == "agent.learning_rate"


def test_a_hopeless_candidate_stops_early_with_all_its_seeds(tmp_path):
    rates = [1e-3, 2e-3, 3e-3, 4e-3, 0.1, 1.1e-3]
    pool = Scripted()
    book = sweep(
        write_sweep(tmp_path, seeds=[0, 1], prune=True, vary={"learning_rate": rates}), pool
    )
    statuses = [row["status"] for row in rows(book.folder)]
    assert statuses == ["finished"] * 8 + ["pruned"] * 2 + ["finished"] * 2
    assert len(pool.jobs) == 11


@pytest.mark.parametrize("search", [{}, {"search": "random", "candidates": 3}])
def test_stopping_again_and_again_repeats_no_candidate_and_loses_no_trial(tmp_path, search):
    vary = {"learning_rate": RATES if search else [1e-4, 1e-3, 1e-2]}
    path, pool = write_sweep(tmp_path, seeds=[0, 1, 2], vary=vary, **search), Scripted(2)
    for _ in range(3):
        book = sweep(path, pool, iter([False] * 7 + [True]).__next__)
        assert 0 < book.trials_left() < 9
    book = sweep(path, pool)
    assert len(pool.jobs) > 9
    trials = [(row["agent.learning_rate"], row["seed"]) for row in rows(book.folder)]
    assert len(trials) == len(set(trials)) == 9


def test_a_trial_that_keeps_killing_its_worker_is_recorded_and_the_rest_go_on(tmp_path):
    pool = Scripted(deadly=lambda config: config and config.agent.learning_rate == 1e-3)
    book = sweep(write_sweep(tmp_path, vary={"learning_rate": [1e-3, 1e-2]}), pool)
    first, second = rows(book.folder)
    assert (first["status"], second["status"], len(pool.jobs)) == ("failed", "finished", 4)
    assert "lost 3 times" in first["cause"]


def test_workers_that_cannot_start_stop_the_sweep_and_blame_no_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(crew, "RETRY_S", 0)
    with pytest.raises(UserError, match="no worker can start: no JAX"):
        sweep(path := write_sweep(tmp_path), Scripted(deadly=lambda _: True))
    assert opened(path).trials_left() == 1


@pytest.mark.parametrize(
    ("goal", "best"), [("merit", "001-seed1"), ("speed_error_m_s", "000-seed0")]
)
def test_the_mean_over_seeds_ranks_in_the_goals_direction(tmp_path, goal, best):
    scores = {1e-3: [0, 9], 2e-3: [5, 6]}
    pool = Scripted(score=lambda config, seed: scores[config.agent.learning_rate][seed])
    vary = {"learning_rate": list(scores)}
    book = sweep(write_sweep(tmp_path, {"task": "walk"}, seeds=[0, 1], goal=goal, vary=vary), pool)
    assert (book.folder / "best/config.toml").read_text() == best


def test_seeds_go_together_on_gpus_and_every_gpu_gets_some(tmp_path):
    sweep(write_sweep(tmp_path, seeds=list(range(8))), pool := Scripted(2, accelerated=True))
    assert [list(job.names) for job in pool.jobs] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_cases_name_stays_text_in_the_csv(tmp_path):
    book = sweep(write_sweep(tmp_path, cases={'=1+1,"x"': {"gamma": 0.5}}), pool := Scripted())
    assert rows(book.folder)[0]["case"] == '\'=1+1,"x"'
    assert pool.jobs[0].config.agent.gamma == 0.5


def test_a_change_is_explained_but_comments_and_order_are_none(tmp_path):
    term = tmp_path / "term.py"
    term.write_text("def mine(step, sharpness): return 1")
    base = {"reward.mine": {"weight": 1, "file": "term.py"}}
    vary = {"gamma": [0.9, 0.95], "tau": [0.1, 0.2]}
    sweep(write_sweep(tmp_path, base, vary=vary), Scripted(), iter([False] * 6 + [True]).__next__)
    path = write_sweep(tmp_path, base, vary=dict(reversed(vary.items())))
    path.write_text("# a comment\n" + path.read_text())
    book = sweep(path, Scripted())
    assert len({(x["agent.gamma"], x["agent.tau"]) for x in rows(book.folder)}) == 4

    with pytest.raises(UserError, match=r"agent.gamma was \[0.9, 0.95\] and is \[0.9\]"):
        opened(write_sweep(tmp_path, base, vary=vary | {"gamma": [0.9]}))
    term.write_text("def mine(step, sharpness): return 0")
    with pytest.raises(UserError, match="content of reward files"):
        opened(write_sweep(tmp_path, base, vary=vary))


def test_a_newer_or_damaged_database_and_a_strangers_folder_are_refused(tmp_path):
    database = opened(path := write_sweep(tmp_path)).folder / "sweep.db"
    with sqlite3.connect(database) as connection:
        connection.execute(
            "update study_user_attributes set value_json = '2' where key = 'version'"
        )
    with pytest.raises(UserError, match="format version 2"):
        opened(path)
    database.write_text("not a database, " * 100)
    with pytest.raises(UserError, match="damaged"):
        opened(path)
    with pytest.raises(UserError, match="not a sweep's folder"):
        ledger.claim(tmp_path)
