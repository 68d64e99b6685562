"""The commands with which a person teaches askwell one thing: `define` and `verify`."""

import sys

import click

from bot.cli.startup import get_os_login, open_service


@click.command("define")
@click.argument("term")
@click.argument("meaning", required=False)
@click.option("--remove", is_flag=True, help="Remove the term. Its history is kept.")
@click.option("--channel", default="", help="Use this channel's own meaning of the term.")
def define_term(term: str, meaning: str | None, remove: bool, channel: str) -> None:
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
    service = open_service()
    author = get_os_login()
    view = service.open_view(service.identify_local_user("terminal", author, channel=channel))
    try:
        if meaning is not None:
            reply = definitions.save_definition(term, meaning, author, author_id="", view=view)
        elif remove:
            reply = definitions.remove_definition(term, author, author_id="", view=view)
        else:
            reply = definitions.show_definition(term, view)
    except definitions.InvalidInput as error:
        raise click.UsageError(str(error)) from error
    click.echo("\n".join([reply.text, *reply.details]))
    sys.exit(0 if reply.found else 1)


COMMANDS = [define_term]
