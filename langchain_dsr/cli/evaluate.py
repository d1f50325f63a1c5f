"""`dsr eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from langchain_dsr.cli import options
from langchain_dsr.cli.terminal import console, print_json, say, table
from langchain_dsr.errors import DSRError

if TYPE_CHECKING:
    from langchain_dsr.evaluation import Row

_HEADERS = ("Hit@1", "MRR", "nDCG", "Recall", "Full cov.")


def evaluate(
    queries: Annotated[
        list[Path],
        typer.Argument(help='JSONL of {"id", "query", "gold"}, or SkillRouter\'s tasks.jsonl.'),
    ],
    skills: options.Skills = None,
    index: options.Index = None,
    k: Annotated[
        list[int] | None, typer.Option("-k", "--k", help="A cutoff, 10 by default; may repeat.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="A selection, `embedder` or `pointwise`; may repeat. The first is compared with "
            "the others. By default dpp and embedder."
        ),
    ] = None,
    preset: options.Preset = "default",
    embedder: options.Embedder = None,
    device: options.Device = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Write the first method's ids at the largest k here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure routing on labelled queries."""
    from langchain_dsr.evaluation import load_queries, run_methods, summarize
    from langchain_dsr.evaluation.methods import check_gold, check_variant, variant
    from langchain_dsr.routing.settings import check_k

    cutoffs = sorted(set(map(check_k, k or [10])))
    names = list(map(check_variant, method or ["dpp", "embedder"]))
    if predictions and len(queries) > 1:
        raise DSRError("--predictions holds one file's queries. Pass one file.")
    if predictions and (predictions.suffix != ".json" or not predictions.parent.is_dir()):
        raise DSRError("--predictions takes a .json file in a folder that exists.")
    sets = {str(path): load_queries(path) for path in queries}
    retriever = options.open_retriever(
        skills, index, preset=preset, embeddings=embedder, device=device
    )
    check_gold(retriever, [query for labelled in sets.values() for query in labelled])
    methods = {name: variant(retriever, name) for name in names}

    report: dict[str, list[dict]] = {}
    for path, labelled in sets.items():
        for cutoff in cutoffs:  # a selection of 3 is no prefix of a selection of 10
            runs = run_methods(methods, labelled, cutoff)
            rows = summarize(runs, labelled, cutoff)
            report.setdefault(path, []).extend(map(asdict, rows))
            if not as_json:
                _show(f"{path}, k = {cutoff}", rows)
    if as_json:
        print_json(report)
    if predictions:
        ranked = {query.id: run.ids for query, run in zip(labelled, runs[names[0]], strict=True)}
        predictions.write_text(json.dumps(ranked, indent=1))


def _show(title: str, rows: "list[Row]") -> None:
    say(title)
    cells = [
        (
            f"{row.subset} {row.queries}",
            row.method,
            *(f"{mean:.3f}" for mean in row.means.values()),
            f"{row.tokens:,.0f}",
            f"{row.p50_ms:.0f}/{row.p95_ms:.0f}",
        )
        for row in rows
    ]
    console.print(table(("queries", "method", *_HEADERS, "tokens", "ms 50/95"), cells))
    for row in rows:
        if row.differences:
            recall, coverage = (
                "{:+.3f} [{:+.3f}, {:+.3f}]".format(*row.differences[metric])
                for metric in ("recall", "full_coverage")
            )
            lead = f"{rows[0].method} - {row.method}, {row.subset}"
            say(f"{lead}: Recall {recall}, Full Coverage {coverage}")
    say("")
