"""A sweep file is checked whole, before anything starts."""

import pytest
from helpers import ROOT

from mjx_biped.errors import UserError
from mjx_biped.search import plan, sweep_file
from mjx_biped.settings.config import resolve

TPE = 'search = "tpe"\ncandidates = 5\n'
HUNDRED = list(range(1, 101))


def checked(folder, text):
    (folder / "x.toml").write_text(text)
    return plan.make(sweep_file.read(folder / "x.toml"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("version = 2", "format version 2"),
        ("gamma = 0.9", "under .base."),
        ("[vary]\ngama = [0.9]", "unknown setting 'gama'"),
        ("[vary]\ngamma = [0.9, 1.5]", "less than 1.*gamma=1.5"),
        ("[vary]\ngamma = [0.9, 0.90]", "listed twice"),
        ("[vary]\ngamma = 0.9", "give a list"),
        ("[vary]\nseed = [1, 2]", "seeds = "),
        ("[vary]\ngamma = [0.9]\nagent.gamma = [0.8]", "twice"),
        ("[vary]\ngamma = [0.9]\nseeds = [1, 2]", "move it to the top"),
        ("[vary]\ngamma = { low = 0.5, high = 0.9 }", "a grid needs a list"),
        ("[vary]\nreward.aliev.weight = [0, 1]", "did you mean 'alive'"),
        ("[vary]\nreplay_size = [100000, 10]", "too small"),
        ("[vary]\ntask = ['walk', 'flat']", "in common: upright"),
        (f"[vary]\nnum_envs = {HUNDRED}\nhistory = {HUNDRED}", "10,000 candidates"),
        (TPE + "[vary]\ngamma = { low = 0.5, high = 1 }", "less than 1"),
        (TPE + "[vary]\ngamma = { low = 0.9, high = 0.5 }", "less than `high`"),
        (TPE + "[vary]\nweight_decay = { low = 0, high = 1, log = true }", "above 0"),
        ("search = 'tpe'\n[vary]\ngamma = [0.9]", "needs `candidates`"),
        ("seeds = [1, 1]", "different seeds"),
        ("steps = 1000\nminutes = 1", "not both"),
        ("goal = 'reward'", "not among the measures"),
        ("goal = 'score_boxes'\n[base]\ntask = 'flat'", "not among the measures"),
        ("[base]\ninit_from = 'nowhere'", "not a run's folder"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(UserError, match=f"x.toml: .*{words}"):
        checked(tmp_path, text)


def test_layers_win_in_order_and_a_list_setting_can_vary(tmp_path):
    (tmp_path / "run.toml").write_text("agent = { gamma = 0.5, tau = 0.5, n_step = 2 }")
    text = """config = "run.toml"
        base = { tau = 0.25, n-step = 3, robot = "thesis" }
        cases = { long = { n_step = 4 } }
        vary = { actor_layers = [[8], [8, 8]], robot.mass_kg = [2] }"""
    made = checked(tmp_path, text)
    config = made.sweep.config(made.choice(list(made.grid())[-1]))
    agent = config.agent
    assert (agent.gamma, agent.tau, agent.n_step, agent.actor_layers) == (0.5, 0.25, 4, (8, 8))
    assert (config.robot.name, config.robot.mass_kg) == (resolve({"task": "flat"}).robot.name, 2)


@pytest.mark.parametrize("name", ["compare", "mpo", "ablation", "smoke"])
def test_the_examples_hold(name):
    assert plan.make(sweep_file.read(ROOT / f"experiments/{name}.toml")).sweep.size > 1


def test_the_ablation_leaves_out_each_term_of_walk():
    sweep = sweep_file.read(ROOT / "experiments/ablation.toml")
    rewards = [sweep.config({"case": name}).reward for name in sweep.cases]
    dropped = [[name for name, term in reward.items() if not term.weight] for reward in rewards]
    assert sorted(dropped) == sorted([[], *([name] for name in resolve().reward)])
