"""define, import, export and build: what askwell knows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.startup import get_os_login, open_service

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport


@click.command("define")
@click.argument("term")
@click.argument("meaning", required=False)
@click.option("--remove", is_flag=True, help="Remove the term. Its history is kept.")
@click.option("--channel", default="", help="The channel whose own meaning this is.")
def define_term(term: str, meaning: str | None, remove: bool, channel: str) -> None:
    """Set or show what a term means. On a table or table.column, it is a note.

    \b
    askwell define "big order" "an order with a subtotal over 500 dollars"
    """
    from bot.app import definitions

    if meaning is None:
        term, meaning = definitions.parse_definition(term)
    if remove and meaning is not None:
        raise click.UsageError("Give either MEANING or --remove.")
    service = open_service()
    view = service.open_view(service.identify_local_user("terminal", get_os_login(), channel=channel))
    try:
        if meaning is not None:
            outcome = definitions.save_definition(term, meaning, get_os_login(), "", view)
        else:
            outcome = (
                definitions.remove_definition(term, get_os_login(), "", view)
                if remove
                else definitions.show_definition(term, view)
            )
    except definitions.InvalidInput as error:
        raise click.UsageError(str(error)) from error
    click.echo("\n".join([outcome.text, *outcome.details]))
    sys.exit(0 if outcome.found else 1)


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
def import_files(files: tuple[Path, ...]) -> None:
    """Load descriptions, jargon, past queries, a semantic model or dbt artifacts.

    Importing a file again replaces its rows. If there is a graph, it is rebuilt.
    """
    service = open_service()
    click.echo("\n".join(service.knowledge_base.import_files(files)))
    if service.knowledge_base.last_build_time():
        _report(service.build(describes=False))


@click.command()
def export() -> None:
    """Print the semantic model to edit, with what the build drafted, and all else that people taught.

    \b
    askwell export > askwell.yml
    """
    from data import sample

    lines = open_service().knowledge_base.export(without=[path.resolve() for path in sample.list_source_files()])
    sys.stdout.buffer.writelines(map(str.encode, lines))


@click.command()
@click.option("--full", is_flag=True, help="Redo even what has not changed.")
def build(full: bool) -> None:
    """Rebuild the graph from the warehouse and the imported files."""
    _report(open_service().build(full))


def _report(report: "BuildReport") -> None:
    click.echo("\n".join([f"Built the graph ({report.summary}).", *report.remarks]))


COMMANDS = [define_term, import_files, export, build]
