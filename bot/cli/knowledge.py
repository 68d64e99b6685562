"""The commands that manage what askwell knows: `import`, `sources`, `export` and `build`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.startup import json_option, open_service, print_progress

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show what would change, with metric values, and import nothing.")
def import_files(files: tuple[Path, ...], dry_run: bool) -> None:
    """Import knowledge from files and folders.

    A file can hold descriptions, jargon, past queries, a semantic model, dbt artifacts or an Ossie model.
    Importing a file again replaces its earlier contents. Importing a folder again also removes what
    has left it. If the graph exists, it is rebuilt.
    """
    if dry_run:
        from bot.app.settings import load_settings
        from bot.ops.dry_run.run import try_import

        click.echo("\n".join(try_import(load_settings(), files, print_progress)))
        return
    service = open_service()
    lines = service.knowledge_base.import_files(files)
    click.echo("\n".join(lines))
    if service.knowledge_base.last_build_time():
        click.echo("\n".join(line for line in _describe_build(service.build(describes=False)) if line not in lines))


@click.command()
@json_option
@click.option("--remove", metavar="NAME", help="Remove a source, or all those of a folder or a dbt project.")
def sources(as_json: bool, remove: str | None) -> None:
    """List what was imported, and when each source last changed.

    \b
    askwell sources --remove old_metrics.yml
    """
    service = open_service()
    if remove is not None:
        lines = service.knowledge_base.remove_source(remove)
        if service.knowledge_base.last_build_time():
            lines += _describe_build(service.build(describes=False))
        click.echo("\n".join(lines), err=as_json)
    listed = sorted(service.knowledge_base.list_sources(), key=lambda source: source.name)
    if as_json:
        entries = [{"name": source.name, "kind": source.kind, "time": source.time} for source in listed]
        click.echo(json.dumps({"sources": entries}, ensure_ascii=False))
    elif remove is None:
        name_width = max((len(source.name) for source in listed), default=0)
        kind_width = max((len(source.kind) for source in listed), default=0)
        for source in listed:
            time = source.time[:16].replace("T", " ")
            click.echo(f"{source.name:{name_width}}  {source.kind:{kind_width}}  {time} UTC")
        if not listed:
            click.echo("Nothing has been imported. Add files with `askwell import`.")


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
    click.echo("\n".join(_describe_build(open_service().build(full))))


def _describe_build(report: "BuildReport") -> list[str]:
    return [f"Built the graph ({report.summary}).", *report.remarks]


COMMANDS = [import_files, sources, export, build]
