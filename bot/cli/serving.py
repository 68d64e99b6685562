"""The commands that keep running."""

import logging

import click

from bot.cli.startup import open_service


@click.command()
def slack() -> None:
    """Run the Slack bot, and rebuild the graph each night."""
    from bot.slack.server import serve

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("bot").setLevel(logging.INFO)
    serve(open_service())


COMMANDS = [slack]
