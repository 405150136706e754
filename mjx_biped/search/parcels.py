"""What passes between a sweep and its workers, which need share no disk. Imports no JAX."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from mjx_biped import run_folder
from mjx_biped.errors import UserError
from mjx_biped.settings.config import Config

Files = dict[str, bytes]  # by path within a folder


class Job(NamedTuple):
    """Seeds of one candidate, to be trained together if they can be."""

    config: Config
    names: dict[int, str]  # of each seed's trial
    inputs: dict[str, Files]  # by the path that `config` knows them by


class News(NamedTuple):
    """How one trial stands."""

    seed: int
    progress: float
    validations: list[dict[str, float]]
    status: str = "running"  # then finished, pruned, diverged, out of memory or failed
    facts: dict[str, Any] | None = None  # once it has ended, as are its `files`
    files: Files | None = None


class WorkerLostError(Exception):
    pass


def pack(folder: Path, pattern: str = "**/*") -> Files:
    found = (path for path in folder.glob(pattern) if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def unpack(files: Files, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a machine that is taken away could keep only the result


def digest(files: Files) -> str:
    hashes = sorted((name, hashlib.sha256(x).hexdigest()) for name, x in files.items())
    return hashlib.sha256(repr(hashes).encode()).hexdigest()[:16]


def paths_in(config: Config) -> set[str]:
    return {x for x in (config.init_from, *(term.file for term in config.reward.values())) if x}


def read_input(path: Path) -> Files:
    """A reward file, or as much of a run as `init_from` reads."""
    from mjx_biped.training import checkpoints

    if path.is_file():
        return {path.name: path.read_bytes()}
    run_folder.require_run(path)
    found = checkpoints.whole(path)
    if not found:
        raise UserError(f"{path} has no checkpoint to start from")
    last = found[-1].relative_to(path)
    parts = run_folder.CONFIG, f"{last}/{checkpoints.NOTES}", f"{last}/state/**/*"
    return {f"{path.name}/{name}": x for part in parts for name, x in pack(path, part).items()}


def delivered(job: Job, folder: Path) -> Config:
    """The job's settings, pointing to copies of its inputs in `folder`."""
    copies: dict[str | None, str] = {}
    for path, files in job.inputs.items():
        unpack(files, folder / digest(files))
        copies[path] = str(folder / digest(files) / Path(path).name)
    reward = {
        name: term.model_copy(update={"file": copies.get(term.file)})
        for name, term in job.config.reward.items()
    }
    init_from = copies.get(job.config.init_from)
    return job.config.model_copy(update={"reward": reward, "init_from": init_from})
