"""A run's whole configuration, and the layers that it is built from."""

from pathlib import Path
from typing import Annotated, Literal, Self

import tomli_w
from pydantic import Field, model_validator

from mjx_biped.errors import UserError, unknown
from mjx_biped.settings import presets, scaling
from mjx_biped.settings.base import (
    Count,
    Positive,
    Section,
    Table,
    Whole,
    check,
    check_version,
    merge,
    read_toml,
)
from mjx_biped.settings.learning import Agent, Loop
from mjx_biped.settings.robot import Robot, load_robot
from mjx_biped.settings.task import Actions, Commands, Env, Pushes, Randomization, Term, Terrain

VERSION = 1


class Config(Section):
    """The run."""

    algo: Literal["ddpg", "d4pg", "sac", "mpo"] = "d4pg"
    """The algorithm."""
    task: Literal["walk", "rough", "flat", "randomized", "commands"] = "walk"
    """The task, which sets the defaults of everything below."""
    seed: Annotated[Whole, Field(lt=2**31)] = 0
    """Seed of everything random in training."""
    steps: Count | None = None
    """Budget in control steps, over all robots. The default follows the hardware."""
    minutes: Positive | None = None
    """Budget in wall-clock time for the whole command, with the schedules fitted to it."""
    backend: Literal["auto", "mjx", "warp", "cpu"] = "auto"
    """The physics: MJX on an accelerator, and threaded C MuJoCo without one. warp is an extra."""
    network: Literal["mlp", "lstm", "cnn"] = "mlp"
    """The actor: an MLP on the history, or an LSTM or a 1D CNN in front of that MLP."""
    wandb: bool = False
    """Also log to Weights & Biases."""
    init_from: str | None = None
    """A run whose networks this one starts from, such as for a changed robot."""
    agent: Agent = Agent()
    loop: Loop = Loop()
    env: Env = Env()
    actions: Actions = Actions()
    commands: Commands = Commands()
    pushes: Pushes = Pushes()
    randomization: Randomization = Randomization()
    terrain: Terrain = Terrain()
    reward: dict[str, Term]
    robot: Robot

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.steps and self.minutes:
            raise ValueError("give a budget in steps or in minutes, not both")
        if not any(term.weight > 0 for term in self.reward.values()):
            raise ValueError("no reward term has a positive weight")
        if self.commands.steering_hz and "torso_quaternion" not in self.env.inputs:
            raise ValueError("steering_hz needs torso_quaternion among the inputs")
        if self.terrain.levels and self.env.soles == "boxes":
            raise ValueError("uneven ground is trained with spheres for soles; boxes judge it")
        return self

    def toml(self) -> str:
        return tomli_w.dumps({"version": VERSION, **self.table()}, multiline_strings=True)


def read_layer(path: Path) -> Table:
    """A settings file, with the paths in it taken from its own folder."""
    layer = read_toml(path)
    check_version(layer.get("version", VERSION), VERSION, path)
    return anchor(layer, path.parent)


def anchor(layer: Table, folder: Path) -> Table:
    """Makes a layer independent of the folder that its paths start from."""
    layer = merge({}, layer)
    if isinstance(layer.get("robot"), str):
        layer["robot"] = load_robot(layer["robot"], folder).table()
    if isinstance(layer.get("init_from"), str):
        layer["init_from"] = str((folder / layer["init_from"]).resolve())
    terms = layer.get("reward")
    for name, term in terms.items() if isinstance(terms, dict) else ():
        if isinstance(term, dict) and isinstance(term.get("file"), str):
            file = str((folder / term["file"]).resolve())
            layer = merge(layer, {"reward": {name: {"file": file}}})
    return layer


def resolve(*layers: Table) -> Config:
    """The preset of the chosen task and network, then each layer over the one before."""
    task, algo, network = (_last(layers, name) for name in ("task", "algo", "network"))
    for kind, name, known in (
        ("task", task, presets.TASKS),
        ("algorithm", algo, presets.ALGOS),
        ("network", network, presets.NETWORKS),
    ):
        if name not in known:
            raise unknown(kind, name, known)
    preset = anchor(merge(presets.TASKS[task], presets.NETWORKS[network]), Path())
    config = _layered(preset, task, layers)
    if config.robot.size == 1 or task in presets.PUBLISHED_REWARDS:
        return config
    scaled = scaling.scaled(check(Config, preset).table(), config.robot.size)
    return _layered(scaled, task, layers)


def _layered(table: Table, task: str, layers: tuple[Table, ...]) -> Config:
    for layer in layers:
        layer = dict(layer)
        if layer.pop("version", None) and "reward" in layer and "robot" in layer:
            # A run's own file is complete: later changes to the presets must not reach it.
            if layer.get("task") != task:
                raise UserError(
                    f"these settings are from a '{layer.get('task')}' run, not '{task}'"
                )
            table = {}
        if layer.keys() & {"steps", "minutes"}:
            table = {key: table[key] for key in table.keys() - {"steps", "minutes"}}
        if isinstance(layer.get("robot"), dict) and "mjcf" in layer["robot"]:
            table = {key: table[key] for key in table.keys() - {"robot"}}
        table = merge(table, layer)
    return check(Config, table)


def _last(layers: tuple[Table, ...], name: str) -> str:
    values = [Config.model_fields[name].default, *(x[name] for x in layers if name in x)]
    return str(values[-1])
