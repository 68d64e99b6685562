"""What the conversation layer needs of a chat."""

from dataclasses import dataclass
from typing import Protocol

from agents.core.question import ThreadMessage
from bot.app.access import Principal
from bot.render.blocks.kit import Block, Message
from bot.store.jobs import Job
from data.errors import AskwellError


class TransientPostError(AskwellError):
    """The chat failed, and may or may not have taken the message. A later try can succeed."""


class PermanentPostError(AskwellError):
    """The bot cannot post there, and trying again will not help."""


@dataclass(frozen=True)
class File:
    name: str
    title: str
    content: bytes


@dataclass(frozen=True)
class Post:
    channel: str
    thread: str | None
    content: Message | File
    turn: int = 0
    """The answer that it opens, if that starts a thread of its own."""
    response_url: str = ""
    """Set for a message that only the asker sees."""

    @classmethod
    def replying(cls, request: Job, content: Message | File) -> "Post":
        return cls(request.channel, request.thread or None, content, response_url=request.response_url)


class Display(Protocol):
    """One request's place in a chat. Neither method raises: an answer never fails for want of progress."""

    def status(self, doing: str) -> None:
        """Show the current step in passing."""

    def progress(self, message: Message) -> None:
        """Post a message, or replace the one that an earlier call posted."""


class Transport(Protocol):
    way: str
    """Its name in the stores, by which two chats on one home keep their requests apart."""

    def identify(self, user: str, channel: str, public: bool, shared: bool = False) -> Principal:
        """`public` if the whole channel reads the reply. Raises `NotAllowed`, also when it cannot be told."""

    def direct_channel(self, user: str) -> str:
        """The DM with a person. Raises `TransientPostError` or `PermanentPostError`, as do the two that follow."""

    def post(self, post: Post, key: str = "") -> str:
        """The new message's `ts`; a file has none."""

    def posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        """The `ts` of the bot's messages there, by the key that each was posted with."""

    def talk_before(self, request: Job) -> dict[str, list[ThreadMessage]]:
        """People's earlier messages in the thread, by `ts`."""

    def display(self, request: Job) -> Display: ...

    def whisper(self, channel: str, thread: str, user: str, message: Message) -> None:
        """Show a message to one person."""

    def open_form(self, trigger: str, form: Block) -> None: ...

    def show_home(self, user: str, view: Block) -> None: ...
