"""The `askwell` command. Each command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import sqlite3
from typing import Any

import click

from bot.cli import admin, ask, eval, knowledge, serve
from data.errors import AskwellError, SetupError


class _WrongSetup(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise _WrongSetup(str(error)) from error
        except AskwellError as error:
            raise click.ClickException(str(error)) from error
        except UnicodeError as error:
            raise _WrongSetup("The input holds bytes that are not text. Send it as UTF-8.") from error
        except BrokenPipeError:
            raise
        except (OSError, sqlite3.Error) as error:
            advice = "Check that ASKWELL_HOME can be written and that its disk has room."
            raise click.ClickException(f"{error}. {advice}") from error


@click.group(
    cls=_Commands,
    commands=[*ask.COMMANDS, *knowledge.COMMANDS, *serve.COMMANDS, *eval.COMMANDS, *admin.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="askwell")
def main() -> None:
    """Answers a team's data questions, in Slack or here. It only ever reads the warehouse."""
    # Imports make many objects that never become garbage. Collecting less, and not at exit, saves a fifth of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
