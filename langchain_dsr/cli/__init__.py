"""The `dsr` command. Each command imports what it needs when it runs, so `--help` is quick."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from langchain_dsr.cli import evaluate, export, library, search, traces, train
from langchain_dsr.cli.terminal import printable
from langchain_dsr.errors import DSRError

app = typer.Typer(
    help="Route, load and internalize agent skills.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(library.index)
app.command()(search.search)
app.command()(search.explain)
app.command()(library.doctor)
app.command("eval")(evaluate.evaluate)
app.command()(train.train)
traces.app.command()(export.export)
app.add_typer(traces.app, name="traces")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("langchain-dsr"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command, and turn what the user can fix into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal must not fail on a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="dsr")
    except (DSRError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))
