"""Finds and reads the files that a robot's description names, with no ROS."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.dom import minidom
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import charset_normalizer
import xacro
from xacro import substitution_args

from mjx_biped.errors import UserError

LEVELS_UP = 4  # how far above a description its package's root may be
# fusion2urdf writes in Windows's own encoding, and declares none.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_xml(path: Path) -> ElementTree.Element:
    """With its xacro macros and includes expanded, whatever the file's name ends in."""
    document = _parse(None, str(path))
    if "xmlns:xacro" in document.toxml():
        # xacro has no options for finding packages without ROS, or for reading other encodings.
        substitution_args._eval_find, xacro.parse = lambda name: _package(name, path), _parse
        try:
            document = xacro.process_file(str(path))
        except (xacro.XacroException, RecursionError) as error:
            raise UserError(f"xacro cannot expand it: {error}") from error
    return ElementTree.fromstring(re.sub(r' xmlns="[^"]*"', "", document.toxml()))


def find_all(names: Iterable[str], description: Path) -> dict[str, Path]:
    found = {name: _find(name, description) for name in names}
    if missing := [name for name, path in found.items() if path is None]:
        count = "1 mesh is" if len(missing) == 1 else f"{len(missing)} meshes are"
        raise UserError(f"{count} missing: {', '.join(missing)}")
    return {name: path for name, path in found.items() if path}


def _find(name: str, description: Path) -> Path | None:
    """An export's paths start at a package, or on another machine: the longest tail wins."""
    written = PurePosixPath(unquote(name.strip()).replace("\\", "/").rpartition("://")[2])
    if (beside := description.parent / written).is_file():
        return beside
    parts = [part for part in written.parts if part != "/"]
    tails = [parts[start:] for start in range(len(parts))]
    tails += [[folder, written.name] for folder in ("meshes", "assets")]
    for tail in tails:
        for folder in description.absolute().parents[:LEVELS_UP]:
            if (path := _ignoring_case(folder, tail)).is_file():
                return path
    return None


def _ignoring_case(folder: Path, parts: list[str]) -> Path:
    for part in parts:
        others = folder.glob("*") if not (folder / part).exists() else ()
        folder = next((path for path in others if path.name.lower() == part.lower()), folder / part)
    return folder


def _package(name: str, description: Path) -> str:
    folders = description.absolute().parents[:LEVELS_UP]
    named = [folder / name for folder in folders if (folder / name).is_dir()]
    # A download's folder is seldom named after its package.
    roots = [f for f in folders if (f / "package.xml").exists() or (f / "urdf").is_dir()]
    return str([*named, *roots, folders[0]][0])


def _parse(_text: None, filename: str) -> minidom.Document:
    """In the place of `xacro.parse`, which reads only the locale's encoding."""
    try:
        text = charset_normalizer.from_path(filename, threshold=1, cp_isolation=ENCODINGS).best()
        return minidom.parseString(str(text or "").lstrip())
    except OSError as error:
        raise UserError(f"{filename}: {error.strerror}") from error
    except ExpatError as error:
        raise UserError(f"{filename}: not URDF, xacro or MJCF ({error})") from error
