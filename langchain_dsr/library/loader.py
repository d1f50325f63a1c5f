"""Load the skills under one or more roots."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from langchain_dsr.errors import DSRError
from langchain_dsr.library.discovery import POOL_SUFFIXES, SkillFile, find_files
from langchain_dsr.library.jsonl import numbered_lines
from langchain_dsr.library.markdown import parse_skill
from langchain_dsr.library.records import parse_pool_line
from langchain_dsr.library.skill import SKILL_FILE, Notice, Skill

MAX_FILE_BYTES = 2_000_000

Roots = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Library(NamedTuple):
    """The skills that loaded, and what was repaired, skipped or shadowed."""

    skills: list[Skill]
    notices: list[Notice]


def load_library(roots: Roots) -> Library:
    """Read every skill under the roots. A bad file becomes a notice and stops nothing."""
    library = Library([], [])
    claims = Claims()
    for rank, root in enumerate(resolve_roots(roots)):
        for file in find_files(root):
            for item in [file] if isinstance(file, Notice) else read_file(file):
                if isinstance(item, Notice):
                    library.notices.append(item)
                elif lost := claims.claim(rank, item.id, item.name, item.source):
                    library.notices.append(lost)
                else:
                    library.skills.append(item)
    return library


def bundled_skills() -> Path:
    """The folder of skills that comes with the package."""
    package = Path(__file__).parents[1]
    return package / "skills" if (package / "skills").is_dir() else package.parent / "skills"


def resolve_roots(roots: Roots) -> list[Path]:
    """Make the roots absolute, and refuse one that is not there."""
    given = [roots] if isinstance(roots, str | os.PathLike) else list(roots)
    if not given or not all(map(str, given)):
        raise DSRError("No skill library was given. Pass the folder that holds your skills.")
    paths = [Path(os.path.expanduser(root)) for root in given]  # noqa: PTH111 (Path's raises)
    for path in paths:
        if not path.exists():
            raise DSRError(
                f"The skill library {path} does not exist. Pass the folder that holds your skills."
            )
    # A file that is a link stays one, so that reading it can tell.
    real = (
        path.parent.resolve() / path.name if path.is_file() else path.resolve() for path in paths
    )
    return list(dict.fromkeys(real))


class Claims:
    """Settles which skill keeps an id, and which root keeps a name: the first."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}
        self._names: dict[str, tuple[int, str]] = {}

    def claim(self, root: int, id_: str, name: str, source: str) -> Notice | None:
        """Return None if the skill stands, or else a notice that names the one that does."""
        first_root, first = self._names.get(name, (root, source))
        if first_root < root:
            return Notice("shadowed", source, f"{first} has the name {name!r} in an earlier root")
        if id_ in self._ids:
            return Notice("shadowed", source, f"{self._ids[id_]} already has the id {id_!r}")
        self._ids[id_] = source
        self._names[name] = first_root, first
        return None


def read_file(file: SkillFile) -> Iterator[Skill | Notice]:
    """Yield the skills in one file, and its notices."""
    try:
        file.path.encode()
        if not stat.S_ISREG(Path(file.path).stat().st_mode):
            raise DSRError("not a regular file")
        is_pool = file.path.lower().endswith(POOL_SUFFIXES)
        yield from _read_pool(file) if is_pool else _read_markdown(file)
    except DSRError as error:
        yield Notice("skipped", file.path, str(error))
    except UnicodeEncodeError:
        yield Notice("skipped", ascii(file.path), "the path is not UTF-8; rename it")
    except UnicodeDecodeError:
        yield Notice("skipped", file.path, "the file is not UTF-8 text; save it as UTF-8")
    except OSError as error:
        yield Notice("skipped", file.path, f"the file cannot be read: {error.strerror}")


def _read_markdown(file: SkillFile) -> Iterator[Skill | Notice]:
    path = Path(file.path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DSRError(f"the file is over {MAX_FILE_BYTES:,} bytes; move detail to references/")
    skill, repairs = parse_skill(path.read_text("utf-8-sig"), id=file.id, source=file.path)
    # A downloaded library may link to a private file. Only what calls itself a skill comes in.
    if file.outside and path.resolve().name.lower() != SKILL_FILE and repairs:
        raise DSRError(
            "a link leads out of the library to a file that is not clearly a skill; "
            "give that file a name and a description, or pass its folder as another root"
        )
    yield skill
    yield from (Notice("repaired", file.path, repair) for repair in repairs)


def _read_pool(file: SkillFile) -> Iterator[Skill | Notice]:
    if file.outside:
        raise DSRError("a link leads out of the library to a pool; pass it as another root")
    number = 0
    for number, line in numbered_lines(Path(file.path)):
        source = f"{file.path}:{number}"
        try:
            yield parse_pool_line(line, source)
        except DSRError as error:
            yield Notice("skipped", source, str(error))
    if not number:
        raise DSRError("the file is empty")
