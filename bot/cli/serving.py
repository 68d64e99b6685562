"""The commands that keep running."""

import logging

import click

from bot.cli.startup import login, open_service


@click.command()
def slack() -> None:
    """Run the Slack bot, and rebuild the graph each night."""
    from bot.slack.server import serve

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("bot").setLevel(logging.INFO)
    serve(open_service())


@click.command()
def mcp() -> None:
    """Serve askwell's tools to an MCP client, over standard input and output."""
    from bot.mcp_server import build_server

    build_server(open_service(), login()).run()


COMMANDS = [slack, mcp]
