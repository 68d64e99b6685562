"""The `askwell` command. Each command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import sqlite3
from typing import Any

import click

from bot.cli import admin, ask, eval, knowledge, propose, serve, teach
from data.errors import AskwellError, SetupError

GC_THRESHOLD = 100_000


class _SetupFailure(click.ClickException):
    exit_code = 2


class _ErrorReportingGroup(click.Group):
    """Reports expected errors as a message and an exit status, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise _SetupFailure(str(error)) from error
        except AskwellError as error:
            raise click.ClickException(str(error)) from error
        except UnicodeError as error:
            raise _SetupFailure("The input is not valid text. Send it as UTF-8.") from error
        except BrokenPipeError:  # click exits quietly when the reader closes the pipe.
            raise
        except (OSError, sqlite3.Error) as error:
            advice = "Check that ASKWELL_HOME is writable and that its disk has free space."
            raise click.ClickException(f"{error}. {advice}") from error


@click.group(
    cls=_ErrorReportingGroup,
    commands=[
        *ask.COMMANDS,
        *teach.COMMANDS,
        *knowledge.COMMANDS,
        *propose.COMMANDS,
        *serve.COMMANDS,
        *eval.COMMANDS,
        *admin.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="askwell")
def main() -> None:
    """Answer your team's data questions in Slack or in the terminal. askwell never writes to the warehouse."""
    # Imports make many objects that never become garbage. Collecting less, and not at exit, saves a fifth of a run.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
