"""`dsr index` and `dsr doctor`."""

import os
from collections import Counter
from typing import Annotated, Any

import typer

from langchain_dsr.cli import options
from langchain_dsr.cli.terminal import print_json, say
from langchain_dsr.errors import DSRError


def index(
    libraries: options.Libraries,
    index: options.Index = None,
    preset: options.Preset = "default",
    embedder: options.Embedder = None,
    device: options.Device = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite another library.")] = False,
    server: Annotated[str | None, typer.Option(help="A Chroma server to publish to.")] = None,
    collection: Annotated[str, typer.Option(help="The collection on that server.")] = "skills",
) -> None:
    """Index a library, or bring its index up to date."""
    from langchain_dsr.index.folders import library_index
    from langchain_dsr.routing.settings import Settings

    # Not through a retriever: with nothing to embed, no model need load.
    chosen: Any = {"preset": preset, "embeddings": embedder, "device": device}
    opened = library_index(libraries, index, Settings(chosen).embeddings, server, collection)
    folder = opened.catalog.folder
    if folder.is_dir() and not os.access(folder, os.W_OK):  # a sync would fill a private copy
        raise DSRError(f"The index at {folder} is read-only. Choose another with --index.")
    report = opened.sync(replace=replace)
    say(
        f"{report.skills:,} skills in {folder}: {report.added:,} added, {report.changed:,} changed,"
        f" {report.removed:,} removed, {report.embedded:,} embedded."
    )
    if server:
        say(f"The collection {collection!r} at {server} holds them all.")


def doctor(libraries: options.Libraries, as_json: options.AsJson = False) -> None:
    """List the files that were repaired, skipped or shadowed, and why."""
    from langchain_dsr.library import load_library

    skills, notices = load_library(libraries)
    if not skills and not notices:
        raise DSRError(
            f"There are no skills in {', '.join(map(str, libraries))}. "
            "Add a folder with a SKILL.md, a markdown file or a JSONL pool."
        )
    if as_json:
        print_json({"skills": len(skills), "notices": [notice._asdict() for notice in notices]})
        return
    for notice in sorted(notices):
        say(f"{notice.kind}  {notice.path}: {notice.cause}")
    files = Counter(kind for kind, _ in {(notice.kind, notice.path) for notice in notices})
    counts = ", ".join(f"{files[kind]:,} {kind}" for kind in ("repaired", "skipped", "shadowed"))
    say(f"{len(skills):,} skills load: {counts}.")
