"""The interface that a chat, such as Slack, offers to the conversation layer."""

from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field

from agents.core.question import ThreadMessage
from bot.app.access import Principal
from bot.render.blocks.kit import Block, Message
from bot.store.jobs import Job
from data.errors import AskwellError

NEEDS_NO_ACCESS = "none"
"""The `access` of a notice that holds no data."""


class TransientPostError(AskwellError):
    """The chat failed, and may or may not have taken the message. A later try can succeed."""


class PermanentPostError(AskwellError):
    """The bot cannot post there, and trying again will not help."""


class NeedsFallback(Exception):
    """The chat does not take a message's newer blocks. Nothing was posted."""


@dataclass(frozen=True)
class File:
    """An attachment."""

    name: str
    title: str
    content: bytes


@dataclass(frozen=True)
class Post:
    """A message or file, and where it goes. Posts wait in team.db as JSON, so their stored names must not change."""

    channel: str
    thread: str | None
    content: Message | File
    answer_id: Annotated[int | None, Field(alias="turn")] = None
    """Set on an answer's first message if that starts a thread of its own."""
    response_url: str | None = None
    """Set for a message that only the asker sees."""
    access: str = ""
    """A digest of the access under which a stored post was made, or `NEEDS_NO_ACCESS`. An older askwell stored none."""

    @classmethod
    def reply_to(cls, job: Job, content: Message | File) -> "Post":
        return cls(job.channel, job.thread, content, response_url=job.response_url)


class ProgressDisplay(Protocol):
    """Shows one job's progress. No method raises: an answer must not fail because its progress is not shown."""

    def show_status(self, step: str) -> None:
        """Show the current step until the next step or the reply replaces it."""

    def show_message(self, message: Message) -> None:
        """Post a message, or replace the one that an earlier call posted."""

    def close(self) -> None:
        """Take the status away, whether or not a reply follows."""


class Transport(Protocol):
    """A chat. The methods that send or fetch messages raise `TransientPostError` or `PermanentPostError`."""

    interface: str
    """The chat's name in the stores, by which two chats that share a team.db keep their jobs apart."""

    def identify(self, user: str, channel: str, *, is_public: bool, is_shared: bool = False) -> Principal:
        """Return who a user is and what they may see. `is_public` says that the whole channel reads the reply.

        Raises `NotAllowed` if they may see nothing, and also if that cannot be determined.
        """

    def is_direct_message(self, channel: str) -> bool:
        """Return whether a channel is a DM between one person and the bot."""

    def open_direct_message(self, user: str) -> str:
        """Return the channel in which to write to a person privately."""

    def post(self, post: Post, key: str | None = None) -> str | None:
        """Send a post and return its `ts`, if it has one. `find_posted` finds it again by its `key`.

        For a message that has a fallback, it may raise `NeedsFallback`.
        """

    def find_posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        """Return the `ts` of the bot's messages in a thread or channel, by the key that each was posted with."""

    def read_thread_history(self, job: Job) -> dict[str, list[ThreadMessage]]:
        """Return what people wrote in the job's thread before it, by `ts`."""

    def read_snippet(self, file_id: str) -> str:
        """Return the text of a file that was attached to a message. Raises `AskwellError` if it may not be read."""

    def find_link(self, channel: str, ts: str) -> str | None:
        """Return the URL of a message, or None if the chat gives none."""

    def make_progress_display(self, job: Job) -> ProgressDisplay: ...

    def post_ephemeral(self, channel: str, thread: str | None, user: str, message: Message) -> None:
        """Show a message to one person, in a thread that has replies or else in the channel."""

    def open_form(self, trigger: str, form: Block) -> None: ...

    def update_form(self, external_id: str, view: Block) -> None:
        """Replace the open view with this `external_id`, which a form's ack may be about to put there."""

    def show_home(self, user: str, view: Block) -> None: ...
