"""What passes between a sweep and its workers, which need share no disk. Imports no JAX."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from mjx_biped.settings.config import Config

Files = dict[str, bytes]  # by path within a folder
WORKER_BYTES = int(2.5 * 2**30)  # on a CPU, with the default replay


class Slot(NamedTuple):
    """Room for one worker."""

    name: str
    gpu: bool
    threads: int = 1


class Job(NamedTuple):
    """Seeds of one candidate, to be trained together if they can be."""

    config: Config
    names: dict[int, str]  # of each seed's trial
    inputs: dict[str, Files]  # by the path that `config` knows them by


class Status(NamedTuple):
    """How one trial stands. Once it has ended, it has a `result` and its folder's `files`."""

    progress: float = 0.0
    validations: tuple[dict[str, float], ...] = ()
    result: dict[str, Any] | None = None
    files: Files | None = None


class Reply(NamedTuple):
    trials: dict[str, Status]
    wants_job: bool = True
    problem: str = ""  # one that is no trial's fault, and stops the worker


def pack(folder: Path, pattern: str = "**/*") -> Files:
    found = (path for path in folder.glob(pattern) if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a machine that is taken away could keep only the result


def digest(files: Files) -> str:
    hashes = sorted((name, hashlib.sha256(x).hexdigest()) for name, x in files.items())
    return hashlib.sha256(repr(hashes).encode()).hexdigest()[:16]
