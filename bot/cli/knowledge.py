"""The commands that manage what askwell knows: `import`, `export` and `build`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.startup import open_service

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
def import_files(files: tuple[Path, ...]) -> None:
    """Import knowledge from files.

    A file can hold descriptions, jargon, past queries, a semantic model or dbt artifacts.
    Importing a file again replaces its earlier contents. If the graph exists, it is rebuilt.
    """
    service = open_service()
    click.echo("\n".join(service.knowledge_base.import_files(files)))
    if service.knowledge_base.last_build_time():
        _print_build_report(service.build(describes=False))


@click.command()
def export() -> None:
    """Print the team's knowledge as YAML.

    The output has the semantic model, including its drafted parts, and everything else that people taught askwell.
    You can edit it and import it again.

    \b
    askwell export > askwell.yml
    """
    from data import sample

    sample_files = [path.resolve() for path in sample.list_source_files()]
    lines = open_service().knowledge_base.export(without=sample_files)
    sys.stdout.buffer.writelines(map(str.encode, lines))


@click.command()
@click.option("--full", is_flag=True, help="Rebuild everything, including what has not changed.")
def build(full: bool) -> None:
    """Rebuild the graph from the warehouse and the imported files."""
    _print_build_report(open_service().build(full))


def _print_build_report(report: "BuildReport") -> None:
    click.echo("\n".join([f"Built the graph ({report.summary}).", *report.remarks]))


COMMANDS = [import_files, export, build]
