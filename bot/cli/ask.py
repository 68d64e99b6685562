"""The `ask`, `find`, `check` and `fix` commands. Each takes one input or a batch."""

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

_batch_option = click.option(
    "--batch", is_flag=True, help="Read JSON Lines from standard input, and print one reply for each line."
)
_login_option = click.option("--as", "login", metavar="LOGIN", help="Ask as this warehouse login or email address.")
_channel_option = click.option("--channel", default="", help="Ask as if in this channel.")
_SQL_COMMAND_SETTINGS = {"ignore_unknown_options": True}
"""SQL may start with a `--` comment, which must not be taken for an option."""


@click.command()
@click.argument("question", nargs=-1)
@effort_option
@click.option("--yes", is_flag=True, help="Run the query even if it reads more than the scan limit.")
@click.option("--thread", default="", metavar="NAME", help="Follow up on the earlier questions with this name.")
@_login_option
@_channel_option
@json_option
@_batch_option
def ask(
    question: tuple[str, ...],
    effort: "Effort | None",
    yes: bool,
    thread: str,
    login: str | None,
    channel: str,
    as_json: bool,
    batch: bool,
) -> None:
    """Answer a question, as in Slack.

    \b
    askwell ask "What was revenue by region last month?"
    """
    from agents.core.question import Question
    from bot.conversation.named_threads import ask_in_thread

    def handle(service: "Service", text: str, principal: "Principal", thread: str = thread) -> "CommandReply":
        asked = Question(text, effort=effort or service.settings.effort, may_scan=yes)
        return ask_in_thread(service, asked, principal, thread, _make_exploration_listener())

    text = " ".join(question) if question else None
    _run_command(
        handle,
        "question",
        text,
        as_json,
        batch,
        answer_mentions_sample=True,
        login=login,
        channel=channel,
        line_options=("thread",),
    )


@click.command()
@click.argument("question", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=7, show_default=True, help="List at most this many tables.")
@_login_option
@_channel_option
@json_option
@_batch_option
def find(question: tuple[str, ...], login: str | None, channel: str, limit: int, as_json: bool, batch: bool) -> None:
    """List the tables that could answer a question, best first.

    \b
    askwell find "refunds by reason"
    """
    from bot.app import json_api

    def handle(service: "Service", text: str, principal: "Principal") -> "CommandReply":
        return json_api.find(service, text, principal, limit)

    text = " ".join(question) if question else None
    _run_command(handle, "question", text, as_json, batch, login=login, channel=channel)


@click.command(context_settings=_SQL_COMMAND_SETTINGS)
@click.argument("sql", required=False)
@json_option
@_batch_option
def check(sql: str | None, as_json: bool, batch: bool) -> None:
    """List the errors and warnings in a query.

    Pass - as SQL to read the query from standard input.

    \b
    askwell check "SELECT totl_cents FROM orders"
    """
    from bot.app import json_api

    _run_command(json_api.check, "sql", sql, as_json, batch)


@click.command(context_settings=_SQL_COMMAND_SETTINGS)
@click.argument("sql", required=False)
@json_option
@_batch_option
def fix(sql: str | None, as_json: bool, batch: bool) -> None:
    """Repair a query.

    You can add the error message after the query. Pass - as SQL to read both from standard input.

    \b
    askwell fix "SELECT count(*) FROM orders WHERE channel = ‘web’"
    """
    from bot.app import json_api

    _run_command(json_api.fix, "sql", sql, as_json, batch, answer_mentions_sample=True)


def _make_exploration_listener() -> "ProgressListener":
    """Return a listener that prints progress once the explorer starts. Other answers are too quick to need it."""
    from agents.llm.budget import ProgressListener

    exploring = threading.Event()

    def print_step(step: str) -> None:
        if exploring.is_set():
            print_progress(f"{step}…")

    return ProgressListener(on_step=print_step, on_explore=exploring.set)


def _run_command(
    handle: Callable[..., "CommandReply"],
    field: str,
    text: str | None,
    as_json: bool,
    batch: bool,
    *,
    answer_mentions_sample: bool = False,
    login: str | None = None,
    channel: str = "",
    line_options: tuple[str, ...] = (),
) -> None:
    """Run `handle` on `text`, or on the `field` of each line of a batch, and print the replies."""
    from bot.cli import terminal
    from bot.cli.batch import run_batch
    from data.results import to_json

    has_text = text is not None
    if batch == has_text:
        raise click.UsageError(f"Give either {field.upper()} or --batch.")
    prints_sample_note = answer_mentions_sample and not as_json and not batch
    service = open_service(announce_sample=not prints_sample_note)
    principal = service.identify_local_user("terminal", get_os_login(), login, channel)
    if text is None:
        run_batch(
            sys.stdin.buffer,
            field,
            line_options,
            lambda line, **options: handle(service, line, principal, **options).fields,
        )
        return

    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    reply = handle(service, text, principal)
    if as_json:
        click.echo(to_json(reply.fields).encode(errors="replace"))
    else:
        terminal.print_answer(reply.answer)
    sys.exit(0 if reply.answer.status == "answered" else 1)


COMMANDS = [ask, find, check, fix]
