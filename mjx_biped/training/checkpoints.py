"""Orbax checkpoints. A folder gets its final name only once it is whole."""

import json
import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mjx_biped import run_folder
from mjx_biped.errors import UserError
from mjx_biped.settings.base import check_version

VERSION = 1
NOTES = "notes.json"


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # slow to import, and not needed before the first step

    logging.getLogger("absl").setLevel(logging.CRITICAL)
    sys.unraisablehook = _ignore_late_writes
    return ocp.PyTreeCheckpointer()


def _ignore_late_writes(event: Any) -> None:
    """When one write fails, each of the others would print that Orbax has stopped listening."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def _named(tree: Any) -> dict[str, Any]:
    """Arrays are stored by name, so that the format does not depend on Python classes."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in leaves}


def whole(run: Path) -> list[Path]:
    """Oldest first."""
    found = (run / run_folder.CHECKPOINTS).glob("[0-9]*")
    return sorted((path for path in found if path.name.isdigit()), key=lambda path: int(path.name))


def save(run: Path, parts: dict[str, Any], notes: dict[str, Any], keep: int) -> None:
    earlier = whole(run)
    root = (run / run_folder.CHECKPOINTS).resolve()
    partial = root / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir(parents=True)
        for name, tree in parts.items():
            _checkpointer().save(partial / name, jax.device_get(_named(tree)))
        (partial / NOTES).write_text(json.dumps({"version": VERSION, **notes}), encoding="utf-8")
        os.rename(partial, root / str(int(earlier[-1].name) + 1 if earlier else 1))
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        shutil.rmtree(partial, ignore_errors=True)
        cause = str(error).partition("[source")[0][:200]
        raise OSError(f"could not write a checkpoint in {root}: {cause}") from error
    for path in earlier[: max(0, len(earlier) + 1 - keep)]:
        shutil.rmtree(path.rename(partial))  # renamed first, or half of one would look whole
    for path in whole(run)[:-1]:
        if (path / "replay").exists():
            shutil.rmtree((path / "replay").rename(partial))


def read_notes(checkpoint: Path) -> dict[str, Any]:
    try:
        notes = json.loads((checkpoint / NOTES).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise _damaged(checkpoint) from error
    check_version(notes.get("version"), VERSION, checkpoint)
    return notes


def restore(checkpoint: Path, part: str, like: Any) -> Any:
    """The arrays of `part` that `like` has a place for."""
    try:
        stored = _checkpointer().restore((checkpoint / part).resolve())
    except Exception as error:
        raise _damaged(checkpoint) from error
    wanted = _named(like)
    for name, x in wanted.items():
        if name not in stored or np.shape(stored[name]) != x.shape:
            raise UserError(f"{checkpoint} does not fit these settings: '{name}' differs in shape")
    leaves = [jax.device_put(np.asarray(stored.pop(name), x.dtype)) for name, x in wanted.items()]
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _damaged(checkpoint: Path) -> UserError:
    return UserError(f"{checkpoint} is damaged; delete it to use the checkpoint before it")
