"""ask, find, check and fix: one input or a batch, for people or as JSON."""

import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from bot.cli.startup import effort_option, get_os_login, json_option, open_service, print_progress

if TYPE_CHECKING:
    from agents.core.question import Effort
    from agents.llm.budget import ProgressListener
    from bot.app.access import Principal
    from bot.app.json_api import CommandReply
    from bot.app.service import Service

_batch = click.option("--batch", is_flag=True, help="Read JSON Lines from standard input, and reply line by line.")
_as = click.option("--as", "user", metavar="LOGIN", help="Ask as this warehouse login or email address.")
_channel = click.option("--channel", default="", help="Ask as if in this channel.")
_MAY_START_WITH_A_COMMENT = {"ignore_unknown_options": True}


@click.command()
@click.argument("question", nargs=-1)
@effort_option
@click.option("--yes", is_flag=True, help="Run the query even if it reads more than the scan limit.")
@_as
@_channel
@json_option
@_batch
def ask(
    question: tuple[str, ...],
    effort: "Effort | None",
    yes: bool,
    user: str | None,
    channel: str,
    as_json: bool,
    batch: bool,
) -> None:
    """Answer a question, as in Slack.

    \b
    askwell ask "What was revenue by region last month?"
    """
    from agents.core.question import Question
    from bot.app import json_api

    def handle(service: "Service", text: str, visitor: "Principal") -> "CommandReply":
        asked = Question(text, effort=effort or service.settings.effort, may_scan=yes)
        return json_api.ask(service, asked, visitor, _exploration_watcher())

    _serve(
        handle,
        "question",
        " ".join(question) if question else None,
        as_json,
        batch,
        announces_itself=True,
        user=user,
        channel=channel,
    )


@click.command()
@click.argument("question", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=7, show_default=True, help="The most tables to list.")
@_as
@_channel
@json_option
@_batch
def find(question: tuple[str, ...], user: str | None, channel: str, limit: int, as_json: bool, batch: bool) -> None:
    """List the tables for a question, best first.

    \b
    askwell find "refunds by reason"
    """
    from bot.app import json_api

    def handle(service: "Service", text: str, visitor: "Principal") -> "CommandReply":
        return json_api.find(service, text, visitor, limit)

    _serve(handle, "question", " ".join(question) if question else None, as_json, batch, user=user, channel=channel)


@click.command(context_settings=_MAY_START_WITH_A_COMMENT)
@click.argument("sql", required=False)
@json_option
@_batch
def check(sql: str | None, as_json: bool, batch: bool) -> None:
    """List every fault of a query. With -, read it from standard input.

    \b
    askwell check "SELECT totl_cents FROM orders"
    """
    from bot.app import json_api

    _serve(json_api.check, "sql", sql, as_json, batch)


@click.command(context_settings=_MAY_START_WITH_A_COMMENT)
@click.argument("sql", required=False)
@json_option
@_batch
def fix(sql: str | None, as_json: bool, batch: bool) -> None:
    """Repair a query; its error message may follow it. With -, read it from standard input.

    \b
    askwell fix "SELECT count(*) FROM orders WHERE channel = ‘web’"
    """
    from bot.app import json_api

    _serve(json_api.fix, "sql", sql, as_json, batch, announces_itself=True)


def _exploration_watcher() -> "ProgressListener":
    """Only step 4 is slow enough for its steps to be worth printing."""
    from agents.llm.budget import ProgressListener

    exploring = threading.Event()
    return ProgressListener(lambda doing: print_progress(f"{doing}…") if exploring.is_set() else None, exploring.set)


def _serve(
    handle: Callable[["Service", str, "Principal"], "CommandReply"],
    field: str,
    text: str | None,
    as_json: bool,
    batch: bool,
    announces_itself: bool = False,
    user: str | None = None,
    channel: str = "",
) -> None:
    from bot.cli import terminal
    from bot.cli.batch import serve_batch
    from data.results import to_json

    if batch == (text is not None):
        raise click.UsageError(f"Give either {field.upper()} or --batch.")
    service = open_service(announce_sample=as_json or batch or not announces_itself)
    visitor = service.identify_local_user("terminal", get_os_login(), user, channel)
    if text is None:
        serve_batch(sys.stdin.buffer, field, lambda line: handle(service, line, visitor).fields)
        return
    reply = handle(service, sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text, visitor)
    if as_json:
        click.echo(to_json(reply.fields).encode(errors="replace"))
    else:
        terminal.print_answer(reply.answer)
    sys.exit(0 if reply.answer.status == "answered" else 1)


COMMANDS = [ask, find, check, fix]
