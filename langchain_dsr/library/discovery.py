"""Find the files under a root that hold skills."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from langchain_dsr.library.skill import SKILL_FILE, Notice

POOL_SUFFIXES = (".jsonl", ".jsonl.gz")

_PASSED_OVER = {".git", ".hg", ".svn", ".dsr", ".venv", "node_modules", "__pycache__", "__MACOSX"}
_BUNDLED = {"assets", "examples", "references", "scripts", "templates"}
_DOCUMENTATION = {"agents", "changelog", "claude", "code_of_conduct", "contributing", "license"}


class SkillFile(NamedTuple):
    """A markdown file or a pool. `outside` is true when a link led out of the library to it."""

    id: str
    path: str
    outside: bool = False


def find_files(root: Path) -> Iterator[SkillFile | Notice]:
    """Yield a root's files in a fixed order, and a notice for each folder that cannot be read."""
    if root.is_file():
        is_skill = root.name.lower() == SKILL_FILE
        yield SkillFile(
            root.parent.name if is_skill else root.stem, str(root), is_skill and root.is_symlink()
        )
        return

    real_root = os.path.realpath(root)
    seen = {real_root}
    links: list[tuple[str, str]] = []

    # Plain strings and scandir: every sync walks the whole library.
    def walk(
        folder: str, real: str, prefix: str, *, in_skill: bool, outside: bool
    ) -> Iterator[SkillFile | Notice]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Notice("skipped", folder, f"the folder cannot be read: {error.strerror}")
            return
        main = next((entry for entry in entries if entry.name.lower() == SKILL_FILE), None)
        in_skill = in_skill or main is not None
        folders = {entry.name for entry in entries if _is_folder(entry)}
        for entry in entries:
            name = entry.name
            if name in folders:
                if name in _PASSED_OVER or (in_skill and name in _BUNDLED):
                    continue
                if not entry.is_symlink():
                    child = f"{real}{os.sep}{name}"
                    if child not in seen:
                        seen.add(child)
                        yield from walk(
                            entry.path,
                            child,
                            f"{prefix}{name}/",
                            in_skill=in_skill,
                            outside=outside,
                        )
                elif not in_skill:
                    links.append((entry.path, f"{prefix}{name}/"))
                continue
            if entry is main:
                id_ = prefix.rstrip("/") or root.name
            elif in_skill or not _stands_alone(name):
                continue
            else:
                stem = name.rpartition(".")[0]
                id_ = prefix + (name if stem in folders else stem)
            left = leads_outside(entry.path, real_root) if entry.is_symlink() else outside
            yield SkillFile(id_, entry.path, left)

    yield from walk(str(root), real_root, "", in_skill=False, outside=False)
    # Linked folders come last, so that a skill reached both ways keeps its own path.
    for path, prefix in links:
        real = os.path.realpath(path)
        if real not in seen and not Path(real_root).is_relative_to(real):
            seen.add(real)
            yield from walk(
                path, real, prefix, in_skill=False, outside=leads_outside(path, real_root)
            )


def leads_outside(path: str, root: str) -> bool:
    """Whether links lead from this path to something that the library would not read itself."""
    real = Path(os.path.realpath(path))
    if real == Path(path):
        return False
    if not real.is_relative_to(root) or not (real.is_dir() or real.suffix.lower() == ".md"):
        return True
    return any(
        part.startswith(".") or part in _PASSED_OVER for part in real.relative_to(root).parts
    )


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _stands_alone(name: str) -> bool:
    """Whether a file outside any skill's folder holds skills."""
    name = name.lower()
    if name.startswith((".", "readme")):
        return False
    if name.endswith(".md"):
        return name.removesuffix(".md") not in _DOCUMENTATION
    return name.endswith(POOL_SUFFIXES)
