"""Where an index gets its skills: folders, or LangChain documents."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Protocol

from langchain_core.documents import Document

from langchain_dsr.errors import DSRError
from langchain_dsr.library import Notice, Roots, Skill
from langchain_dsr.library.discovery import SkillFile, find_files, leads_outside
from langchain_dsr.library.loader import read_file, resolve_roots
from langchain_dsr.library.records import skill_from_text
from langchain_dsr.models.embeddings import Vectors

_SETTLED_NS = 2_000_000_000  # the coarsest clock of a file system


class Item(NamedTuple):
    """A file or document. It is read again only when its stamp changes, or is empty."""

    key: str
    stamp: str
    read: Callable[[], Iterable[Skill | Notice]]
    root: int = 0
    vector: Callable[[], Vectors] | None = None  # when its store has embedded it already


class Source(Protocol):
    """A library. A skill's source is stored relative to its root, so a library can move."""

    roots: list[str]
    may_be_empty: bool

    def items(self) -> Iterable[Item]: ...


class FolderSource:
    """Skill folders, markdown files and pools on disk."""

    may_be_empty = False

    def __init__(self, roots: Roots) -> None:
        self.roots = list(map(str, resolve_roots(roots)))

    def items(self) -> Iterator[Item]:
        resolve_roots(self.roots)  # a vanished folder is an error, not an empty library
        for rank, root in enumerate(self.roots):
            for file in find_files(Path(root)):
                key = f"{rank}:{file.path.removeprefix(root)!a}"
                if isinstance(file, Notice):
                    yield Item(key, "", partial(iter, [file]), rank)
                else:
                    stamp = file_stamp(file.path)
                    yield Item(
                        key, stamp and f"{stamp} {file.id!a}", partial(read_file, file), rank
                    )


class DocumentSource:
    """LangChain documents, each one a skill."""

    may_be_empty = False

    def __init__(self, documents: Sequence[Document]) -> None:
        self.roots = [""]
        self._documents = documents

    def items(self) -> Iterator[Item]:
        for id_, document in zip(document_ids(self._documents), self._documents, strict=True):
            yield Item(id_, "", partial(read_document, id_, document))


def document_ids(documents: Sequence[Document]) -> list[str]:
    """Each document's own id, or one made from its text. All differ."""
    ids: dict[str, None] = {}
    for position, document in enumerate(documents):
        if not isinstance(document, Document):
            raise DSRError(f"Pass LangChain Documents, not {type(document).__name__}.")
        id_ = document.id or sha256(ascii(document.page_content).encode()).hexdigest()[:16]
        ids[f"{id_}-{position}" if id_ in ids else id_] = None
    return list(ids)


def read_document(id_: str, document: Document) -> list[Skill | Notice]:
    """The document as a skill, or why it is none."""
    # A document's id is often a UUID, which as a name would only mislead the models.
    line = document.page_content[:200].lstrip("# \r\n").partition("\n")[0]
    opening = " ".join(line.encode(errors="replace").decode().split()[:6])
    try:
        return [skill_from_text(document.page_content, id_, document.metadata, opening)]
    except DSRError as error:
        return [Notice("skipped", id_, str(error))]


def as_on_disk(skill: Skill, root: str) -> Skill | None:
    """The skill as its file reads now, or None if that is gone.

    A pool's skill, or one whose library is not on this machine, is returned as it was indexed.
    """
    if not root or not skill.source.lower().endswith(".md"):
        return skill
    stamp = file_stamp(skill.source)
    if not stamp and not Path(root).exists():
        return skill
    return _read_again(skill.id, skill.source, root, stamp or str(time.time_ns()))


@lru_cache(maxsize=512)
def _read_again(id_: str, path: str, root: str, stamp: str) -> Skill | None:
    found = read_file(SkillFile(id_, path, leads_outside(path, root)))
    return next((item for item in found if isinstance(item, Skill)), None)


def file_stamp(path: str | Path) -> str:
    """A text that changes whenever the file does, or "" when none can be trusted."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for every file doubles the cost)
    except OSError:
        return ""
    # A file written just now could change again within the same tick of the clock.
    if 0 <= time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
