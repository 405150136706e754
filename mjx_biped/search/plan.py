"""Checks a whole sweep before it starts, and records all that its results depend on."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from optuna import distributions
from optuna.distributions import BaseDistribution

from mjx_biped.errors import UserError
from mjx_biped.reporting.runs import dotted
from mjx_biped.search import goals, parcels
from mjx_biped.search.goals import Goal
from mjx_biped.search.parcels import Files
from mjx_biped.search.sweep_file import Span, Sweep, describe, text
from mjx_biped.settings.base import Table
from mjx_biped.settings.config import Config, resolve
from mjx_biped.tasks.env import Env
from mjx_biped.training import hardware

DIGITS = 4  # of a drawn number, so that it can be read and typed
LONGEST_VALUE = 60  # characters


class Plan(NamedTuple):
    sweep: Sweep
    goal: Goal
    distributions: dict[str, BaseDistribution]  # a listed value is known by its text
    inputs: dict[str, Files]  # what the settings name by a path
    facts: dict[str, str]  # a sweep goes on only while these stay the same

    def grid(self) -> Iterator[Table]:
        """Optuna's parameters for every candidate of a grid."""
        for choice in _combinations(self.sweep):
            yield {name: text(value) for name, value in choice.items()}

    def choice(self, parameters: Table) -> Table:
        """The values that Optuna's parameters stand for."""
        return {name: _value(values, parameters[name]) for name, values in self.sweep.space.items()}


def make(sweep: Sweep) -> Plan:
    try:
        configs = _try_settings(sweep)
        goal = goals.find(sweep.header.goal, {config.task for config in configs})
        paths = {path for config in configs for path in parcels.paths_in(config)}
        inputs = {path: parcels.read_input(Path(path)) for path in sorted(paths)}
    except UserError as error:
        raise UserError(f"{sweep.path}: {error}") from error
    example = dotted(configs[0].table())
    drawn = {name: _distribution(x, example.get(name)) for name, x in sweep.space.items()}
    return Plan(sweep, goal, drawn, inputs, _facts(sweep, configs, inputs))


def _combinations(sweep: Sweep) -> Iterator[Table]:
    """All of a grid; for a search, each listed value and each end of a range, once."""
    options = {
        name: [values.low, values.high] if isinstance(values, Span) else values
        for name, values in sweep.space.items()
    }
    if sweep.header.search == "grid":
        for values in itertools.product(*options.values()):
            yield dict(zip(options, values, strict=True))
    else:
        first = {name: values[0] for name, values in options.items()}
        yield from (first | {name: x} for name, values in options.items() for x in values)


def _try_settings(sweep: Sweep) -> list[Config]:
    device, configs, built = hardware.find_device(), [], set()
    for choice in _combinations(sweep):
        try:
            config = sweep.config(choice)
            hardware.fit(config, device)
            terms = [(name, term.file) for name, term in config.reward.items()]
            if (key := repr((config.robot, terms))) not in built:
                built.add(key)
                Env(config, 1, "cpu")
        except UserError as error:
            raise UserError(f"{error} (with {describe(choice)})" if choice else error) from error
        configs.append(config)
    return configs


def _distribution(values: Span | list[Any], example: Any) -> BaseDistribution:
    if isinstance(values, list):
        return distributions.CategoricalDistribution([text(value) for value in values])
    if isinstance(example, int):
        return distributions.IntDistribution(int(values.low), int(values.high), values.log)
    return distributions.FloatDistribution(values.low, values.high, values.log)


def _value(values: Span | list[Any], drawn: Any) -> Any:
    if isinstance(values, list):
        return next(value for value in values if text(value) == drawn)
    rounded = float(f"{drawn:.{DIGITS}g}")
    return rounded if isinstance(drawn, float) and values.low < rounded < values.high else drawn


def _facts(sweep: Sweep, configs: list[Config], inputs: dict[str, Files]) -> dict[str, str]:
    """Paths play no part, so that a sweep can move to another machine."""
    facts = sweep.header.model_dump(include={"search", "candidates", "seeds", "goal"})
    facts["prune"] = sweep.prunes
    tables = {"[base]": sweep.base, "[vary]": sweep.space}
    tables |= {f"[cases.{name}]": case for name, case in sweep.cases.items()}
    tables["`config`'s"] = dotted(sweep.first)
    for task, algo in sorted({(config.task, config.algo) for config in configs}):
        defaults = resolve({"task": task, "algo": algo})
        tables[f"{algo} on {task}: the default"] = dotted(defaults.table())
    for where, table in tables.items():
        facts |= {f"{where} {name}": value for name, value in table.items()}
    facts["the robot files' content"] = _digest({x.robot.model_dump_json() for x in configs})
    facts["the content of reward files and init_from"] = _digest(
        set(map(parcels.digest, inputs.values()))
    )
    shown = {name: json.dumps(value, default=str) for name, value in facts.items()}
    return {name: x if len(x) <= LONGEST_VALUE else _abridged(x) for name, x in shown.items()}


def _digest(texts: set[str]) -> str:
    return "#" + hashlib.sha256(json.dumps(sorted(texts)).encode()).hexdigest()[:12]


def _abridged(long: str) -> str:
    return f"{long[:LONGEST_VALUE]}… {_digest({long})}"
