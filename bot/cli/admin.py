"""doctor and audit: looking after a running askwell."""

import sys
from dataclasses import asdict
from datetime import timedelta

import click

from bot.cli.startup import json_option, open_service

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the tokens, the models, the warehouse, the policies and the graph, and say how to mend each."""
    from bot.ops.doctor import run_checks
    from data.results import to_json

    findings = []
    for finding in run_checks(open_service(announce_sample=False)):
        findings.append(finding)
        if not as_json:
            level = click.style(f"{finding.level:<8}", fg=_COLOURS[finding.level])
            click.echo(f"{level}{finding.check}: {finding.message}")
    if as_json:
        click.echo(to_json({"checks": list(map(asdict, findings))}).encode())
    sys.exit(any(finding.level == "error" for finding in findings))


@click.command()
@click.option("--days", type=click.IntRange(1, 100_000), default=7, show_default=True, help="How far back to go.")
@click.option("--user", help="Only this person's, by Slack id or name.")
def audit(days: int, user: str | None) -> None:
    """Print the audit log as JSON Lines: who asked what and where, each statement, and the cost."""
    from data.results import to_json

    service = open_service()
    for entry in service.audit.read_entries(service.calendar().now - timedelta(days=days), user):
        click.echo(to_json(entry).encode())


COMMANDS = [doctor, audit]
