"""The files bundled with a skill, and nothing outside its folder."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from langchain_dsr.errors import DSRError
from langchain_dsr.library import Skill
from langchain_dsr.library.loader import MAX_FILE_BYTES
from langchain_dsr.library.skill import SKILL_FILE

MAX_LISTED = 50


def read_bundled(skill: Skill, path: str) -> str:
    """Return a file's text, or a list of the files if `path` is the folder or one inside it."""
    if skill.folder is None:
        raise DSRError("This skill is a single text, with no bundled files.")
    root = skill.folder.resolve()
    try:
        target = (root / path.replace("\\", "/")).resolve()
        if target.is_dir() and _belongs(target, root):
            return _listing(target, root)
        # One answer for a file that is absent and one that is off limits, so neither can be probed.
        if not (target.is_file() and _belongs(target, root)):
            raise DSRError(f"This skill has no such file. {_listing(root, root)}")
        if target.stat().st_size > MAX_FILE_BYTES:
            raise DSRError(f"The file is over {MAX_FILE_BYTES:,} bytes.")
        return target.read_text("utf-8-sig")
    except DSRError:
        raise
    except UnicodeDecodeError as error:
        raise DSRError("The file is not UTF-8 text.") from error
    except (OSError, RuntimeError, ValueError) as error:  # also a loop of links, or a NUL
        raise DSRError("The file cannot be read.") from error


def _belongs(real: Path, root: Path) -> bool:
    """Inside the folder, not hidden, and not part of another skill, which a filter may hide."""
    if not real.is_relative_to(root):
        return False
    inside = [path for path in (real, *real.parents) if root in path.parents]
    return not any(path.name.startswith(".") or _is_skill(path) for path in inside)


def _is_skill(path: Path) -> bool:
    return path.is_dir() and any(child.name.lower() == SKILL_FILE for child in path.iterdir())


def _listing(folder: Path, root: Path) -> str:
    names = list(islice(_walk(folder, root), MAX_LISTED + 1))
    more = ", and more" if names[MAX_LISTED:] else ""
    return f"Its files: {', '.join(names[:MAX_LISTED]) or 'none'}{more}."


def _walk(folder: Path, root: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _belongs(Path(parent, name), root))
        for path in (Path(parent, name) for name in sorted(files)):
            if path.is_file() and _belongs(path.resolve(), root):
                yield path.relative_to(root).as_posix()
