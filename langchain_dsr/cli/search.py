"""`dsr search` and `dsr explain`."""

from dataclasses import asdict
from textwrap import shorten
from typing import Annotated, Any

import typer

from langchain_dsr.cli import options
from langchain_dsr.cli.terminal import console, print_json, say, table

Query = Annotated[str, typer.Argument(help="The task that needs skills.")]

_SHOWN_BEYOND_K = 10


def search(
    query: Query,
    skills: options.Skills = None,
    index: options.Index = None,
    k: options.K = 5,
    where: options.Where = None,
    selection: options.Selection = "dpp",
    preset: options.Preset = "default",
    embedder: options.Embedder = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Choose the skills for a request."""
    from langchain_dsr.routing.query import check_query

    check_query(query)
    chosen = {"selection": selection, "preset": preset, "embeddings": embedder, "device": device}
    retriever = options.open_retriever(
        skills, index, k=k, filter=options.parse_filter(where), **chosen
    )
    keys = ("name", "description", "source", "score")
    found: list[dict[str, Any]] = [
        {"id": doc.id} | {key: doc.metadata[key] for key in keys} for doc in retriever.invoke(query)
    ]
    if as_json:
        print_json(found)
    elif not found:
        say("No skill passes the filter, or all are manual-only.")
    else:
        rows = [
            (f"{one['score']:.2f}", one["id"], shorten(one["description"], 70)) for one in found
        ]
        console.print(table(("score", "skill", "description"), rows))


def explain(
    query: Query,
    skill: Annotated[str | None, typer.Option(help="A skill's id or name, to trace.")] = None,
    skills: options.Skills = None,
    index: options.Index = None,
    k: options.K = 5,
    where: options.Where = None,
    selection: options.Selection = "dpp",
    preset: options.Preset = "default",
    embedder: options.Embedder = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Show each stage's scores, and which stage dropped a skill."""
    from langchain_dsr.routing.query import check_query

    check_query(query)
    filter = options.parse_filter(where)
    chosen = {"selection": selection, "preset": preset, "embeddings": embedder, "device": device}
    explained = options.open_retriever(skills, index, k=k, **chosen).explain(
        query, skill, filter=filter
    )
    if as_json:
        print_json(asdict(explained))
        return

    for number, part in enumerate(explained.parts):
        say(f"part {number}: {shorten(part, 100)}")
    verdict = explained.verdict
    stages = list(dict.fromkeys(stage for one in explained.candidates for stage in one.scores))
    rows = [
        (
            f"{'*' if one.selected else ' '} {one.id}",
            explained.parts.index(one.part),
            *(f"{one.scores[stage]:.2f}" if stage in one.scores else "" for stage in stages),
            f"{one.quality:.2f}",
        )
        for rank, one in enumerate(explained.candidates)
        if rank < k + _SHOWN_BEYOND_K or one.selected or (verdict and one.id == verdict.id)
    ]
    console.print(table(("  skill (* selected)", "part", *stages, "quality"), rows))
    if verdict:
        fate = f"dropped at {verdict.dropped_at}" if verdict.dropped_at else "selected"
        say(f"\n{verdict.id}: {fate}. {verdict.reason}")
        if verdict.overlaps:
            say(f"It overlaps most with {verdict.overlaps} (similarity {verdict.overlap:.2f}).")
