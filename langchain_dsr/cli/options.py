"""The options that several commands share, and the retriever that they describe."""

import atexit
import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic_core import from_json

from langchain_dsr.errors import DSRError

if TYPE_CHECKING:
    from langchain_dsr.retriever import DSRRetriever

Libraries = Annotated[
    list[Path],
    typer.Argument(metavar="LIBRARY...", help="Folders, skill files or JSONL pools; first wins."),
]
Skills = Annotated[
    list[Path] | None,
    typer.Option(
        "--skills",
        help="The library, which is synced first; repeat it for several roots. Without it, "
        "--index is read as it is; without both, the bundled skills.",
    ),
]
Index = Annotated[
    Path | None, typer.Option("--index", help="The index folder; by default in your cache folder.")
]
K = Annotated[int, typer.Option("-k", "--k", help="How many skills.")]
Preset = Annotated[str, typer.Option(help="default, fast or paper.")]
Embedder = Annotated[str | None, typer.Option(help="A model to use in place of the preset's.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or mps; by default the best there is.")]
Selection = Annotated[str, typer.Option(help="dpp, cosine-dpp, mmr, residual-mmr or top-k.")]
Where = Annotated[
    str | None, typer.Option("--filter", help='A metadata filter, such as \'{"tags": "git"}\'.')
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_retriever(skills: list[Path] | None, index: Path | None, **options: Any) -> "DSRRetriever":
    # Collecting garbage during the imports below, and at exit, would be a third of a search.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    from langchain_dsr.library import bundled_skills
    from langchain_dsr.retriever import DSRRetriever

    if index and not skills:
        return DSRRetriever.from_index(index, **options)
    return DSRRetriever.from_directory(skills or bundled_skills(), index, **options)


def parse_filter(text: str | None) -> Any:
    try:
        return from_json(text) if text else None
    except ValueError as error:
        raise DSRError(
            f'--filter is not JSON: {error}. Write it as \'{{"tags": "git"}}\'.'
        ) from error
