"""The commands with which a person teaches askwell one thing: `define` and `verify`."""

import sys
from typing import TYPE_CHECKING

import click

from bot.cli.startup import get_os_login, open_service

if TYPE_CHECKING:
    from bot.app.access import Principal
    from bot.app.service import Service


@click.command("define")
@click.argument("term")
@click.argument("meaning", required=False)
@click.option("--add", "adds", is_flag=True, help="Add a note to a table or column, and keep its earlier ones.")
@click.option("--remove", is_flag=True, help="Remove the term. Its history is kept.")
@click.option("--channel", default="", help="Use this channel's own meaning of the term.")
def define_term(term: str, meaning: str | None, adds: bool, remove: bool, channel: str) -> None:
    """Set or show what a term means.

    If TERM is a table or table.column, the meaning is saved as a note on it.

    \b
    askwell define "whales" "customers with revenue over 5,000"
    """
    from bot.app import definitions

    if meaning is None:
        term, meaning = definitions.parse_definition(term)
    if remove and meaning is not None:
        raise click.UsageError("Give either MEANING or --remove, not both.")
    if adds and meaning is None:
        raise click.UsageError("--add needs the note as MEANING.")
    service = open_service()
    author = get_os_login()
    view = service.open_view(service.identify_local_user("terminal", author, channel=channel))
    try:
        if meaning is not None:
            reply = definitions.save_definition(term, meaning, author, author_id="", view=view, adds=adds)
        elif remove:
            reply = definitions.remove_definition(term, author, author_id="", view=view)
        else:
            reply = definitions.show_definition(term, view)
    except definitions.InvalidInput as error:
        raise click.UsageError(str(error)) from error
    click.echo("\n".join([reply.text, *reply.details]))
    sys.exit(0 if reply.found else 1)


@click.command("verify")
@click.argument("question")
@click.argument("sql", required=False)
@click.option("--remove", is_flag=True, help="Take the verification back. Its history is kept.")
@click.option("--yes", is_flag=True, help="Run the query even if it is over the scan limit.")
@click.option("--channel", default="", help="Use this channel's own meaning of the question's terms.")
def verify_query(question: str, sql: str | None, remove: bool, yes: bool, channel: str) -> None:
    """Set, show or take back the verified query for a question.

    The query is run first. Braces mark a value or period that askers may change. With - as SQL, it is read from
    standard input.

    \b
    askwell verify "orders in {Brooklyn}" "SELECT count(*) FROM orders WHERE city = 'Brooklyn'"
    """
    from bot.app import verification
    from kg.taught.matching import VerifiedQueries

    if remove and sql is not None:
        raise click.UsageError("Give either SQL or --remove, not both.")
    service = open_service()
    principal = service.identify_local_user("terminal", get_os_login(), channel=channel)
    if sql is not None:
        _save_verified(question, sys.stdin.read() if sql == "-" else sql, service, principal, may_scan=yes)
        return
    if remove and (removed := verification.take_back(question, service, principal)):
        for entry in removed:
            click.echo(f"Took back the verification of “{entry.question}”. Its history is kept.")
        return
    verified = VerifiedQueries(service.open_view(principal), service.calendar())
    history = verification.list_history(question, verified)
    is_current = bool(history and history[0].sql)
    click.echo(f"“{history[0].question}”" if is_current else f"No query is verified for “{question}”.")
    for position, entry in enumerate(history):
        is_in_force = is_current and not position
        lines = [f"\n{verification.describe_entry(entry)}", *entry.all_sql]
        click.echo("\n".join(filter(None, [*lines, *(verification.describe_reach(entry) if is_in_force else [])])))
    sys.exit(0 if is_current else 1)


def _save_verified(question: str, sql: str, service: "Service", principal: "Principal", *, may_scan: bool) -> None:
    from bot.app import verification
    from bot.app.definitions import InvalidInput
    from bot.app.verified_drafts import Draft, correct_section
    from bot.cli.terminal import print_answer
    from kg.store.sections import SavedSection

    draft = Draft(question, (correct_section(SavedSection(""), sql),))
    try:
        trial = verification.try_draft(draft, service, principal, may_scan=may_scan)
    except InvalidInput as error:
        raise click.ClickException(f"Nothing was verified. {error}") from error
    if trial.is_over_limit:
        reason = trial.cost_refusal or trial.answer.summary
        raise click.ClickException(f"Nothing was verified. {reason} Add --yes to run it.")
    verification.save_trial(trial, service.open_view(principal))
    print_answer(trial.answer)
    click.echo("\n".join([f"\nVerified “{trial.entry.question}”.", *verification.describe_reach(trial.entry)]))


COMMANDS = [define_term, verify_query]
