"""Puts the text of a message's attached snippets into its task, as if it had been pasted."""

from dataclasses import replace

from agents.tools.extract_sql import contains_sql
from bot.conversation.transport import PermanentPostError, TransientPostError, Transport
from bot.store.tasks import Ask, Fix, Overheard
from data.errors import AskwellError

TextTask = Ask | Overheard | Fix

MAX_SNIPPETS = 3


def inline_snippets(task: TextTask, transport: Transport) -> TextTask:
    """Return the task with its snippets in its text. Raises `AskwellError` if one cannot be read."""
    if not task.snippets:
        return task
    try:
        texts = _read_all(task.snippets, transport)
    except TransientPostError:
        raise
    except AskwellError:
        if isinstance(task, Overheard):  # It may have been meant for someone else.
            return task
        raise
    parts = [task.text, *(_fence(text) if contains_sql(text) else text for text in texts)]
    return replace(task, text="\n".join(filter(None, parts)), snippets=())


def _read_all(file_ids: tuple[str, ...], transport: Transport) -> list[str]:
    if len(file_ids) > MAX_SNIPPETS:
        raise AskwellError(f"I read at most {MAX_SNIPPETS} attached files. Attach only the query that you mean.")
    try:
        return [transport.read_snippet(file_id).strip() for file_id in file_ids]
    except PermanentPostError as error:
        raise AskwellError(f"I cannot read the attached file. {error} Paste the query instead.") from error


def _fence(sql: str) -> str:
    return sql if "```" in sql else f"```\n{sql}\n```"
