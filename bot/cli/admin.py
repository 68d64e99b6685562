"""The `doctor`, `backup` and `audit` commands."""

import sys
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import click

from bot.cli.startup import json_option, open_service

_LEVEL_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the setup, and say how to fix any problems.

    Checks the Slack tokens, the models, the warehouse and its SQL, team.db, the graph, the policies and the disk.
    """
    from bot.ops.doctor import run_checks
    from data.results import to_json

    results = []
    for result in run_checks(lambda: open_service(announce_sample=False)):
        results.append(result)
        if not as_json:
            level = click.style(f"{result.level:<8}", fg=_LEVEL_COLOURS[result.level])
            click.echo(f"{level}{result.check}: {result.message}")
    if as_json:
        click.echo(to_json({"checks": list(map(asdict, results))}).encode())
    has_errors = any(result.level == "error" for result in results)
    sys.exit(1 if has_errors else 0)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy team.db to FILE, even while the bot runs.

    The copy has all that people taught askwell, and its threads, schedules and audit log. It replaces an earlier
    backup of the same store, but no other file. To restore it, stop askwell, move team.db and any team.db-wal and
    team.db-shm out of ASKWELL_HOME, copy FILE there as team.db, and run `askwell build`.
    """
    from bot.app.factories import locate_team_db
    from bot.app.settings import load_settings
    from bot.ops.backup import write_backup

    store = locate_team_db(load_settings())
    write_backup(store, file)
    click.echo(f"Backed up {store} to {file}.")


@click.command()
@click.option("--days", type=click.IntRange(1, 100_000), default=7, show_default=True, help="Days of history to print.")
@click.option("--user", help="Print only this person's requests, by Slack ID or name.")
def audit(days: int, user: str | None) -> None:
    """Print the audit log as JSON Lines.

    Each line says who asked what and where, which statements ran, and what it cost.
    """
    from data.results import to_json

    service = open_service()
    since = service.calendar().now - timedelta(days=days)
    for entry in service.audit.read_entries(since, user):
        click.echo(to_json(entry).encode())


COMMANDS = [doctor, backup, audit]
