"""Options and start-up steps that several commands share."""

import getpass
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bot.app.service import Service
    from bot.app.settings import Settings

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
effort_option = click.option(
    "--effort",
    type=click.Choice(["quick", "auto", "deep"]),
    help="When to explore the data: never (quick), if the first attempt is doubtful (auto, the default), "
    "or from the start (deep).",
)


def open_service(announce_sample: bool = True) -> "Service":
    """Create the service from the settings, and say so if it uses the sample warehouse."""
    from bot.app.service import SAMPLE_NOTE
    from bot.app.settings import load_settings

    service = start_service(load_settings(), print_progress)
    if service.is_sample and announce_sample:
        print_progress(SAMPLE_NOTE.message)
    return service


def start_service(settings: "Settings", progress: Callable[[str], None]) -> "Service":
    """Create a service that is closed when the command ends, however it ends."""
    from bot.app.lifecycle import close_on_exit
    from bot.app.service import Service

    return click.get_current_context().with_resource(close_on_exit(Service(settings, progress)))


def print_progress(text: str) -> None:
    """Print to standard error, so that standard output holds only results."""
    click.echo(text, err=True)


def get_os_login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "terminal"
