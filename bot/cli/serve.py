"""The commands that run a server: `slack`, `chat` and `mcp`."""

import logging

import click

from bot.cli.startup import get_os_login, open_service, start_service


@click.command()
def slack() -> None:
    """Run the Slack bot, and rebuild the graph each night."""
    from bot.app.logs import start_logging
    from bot.app.service import SAMPLE_NOTE
    from bot.app.settings import load_settings
    from bot.slack.server import serve

    settings = load_settings()
    start_logging(settings)
    log = logging.getLogger(__name__)
    service = start_service(settings, log.info)
    if service.is_sample:
        log.warning(SAMPLE_NOTE.message)
    serve(service)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    help="The port to listen on. Use 0 for any free port.",
)
def chat(port: int) -> None:
    """Try the bot in a browser on this machine, without a Slack app."""
    from bot.app.lifecycle import catch_stop_signals, run_exclusively
    from bot.webchat.server import serve_chat

    service = open_service()
    with (
        run_exclusively(service, "chat"),
        serve_chat(service, get_os_login(), port) as address,
        catch_stop_signals() as stopping,
    ):
        click.echo(f"askwell is at {address} (press Ctrl-C to stop).")
        stopping.wait()


@click.command()
def mcp() -> None:
    """Serve askwell's tools to an MCP client over stdio."""
    from bot.mcp_server import build_server

    build_server(open_service(), get_os_login()).run()


COMMANDS = [slack, chat, mcp]
