"""Getting one request's reply into the chat exactly once.

The reply is stored before it is posted, and each post carries a key. A later try posts only the keys it cannot find.
"""

import logging
import sqlite3
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter

from bot.app.access import IdentityUnavailable
from bot.conversation.notices import explain, notice
from bot.conversation.reply_builder import ReplyBuilder
from bot.conversation.transport import File, PermanentPostError, Post, TransientPostError, Transport
from bot.store.answers import AnswerStore
from bot.store.jobs import ClaimedJob, Job, JobQueue
from kg.text.hashing import digest

log = logging.getLogger(__name__)

IDENTIFYING_TRIES = 3
MAX_CRASHES = 3
"""A question that has gone down with the bot this often may be what brings it down."""
INTERRUPTED = "I was interrupted while I worked on this, and have no answer. Please ask again."
_POSTS = TypeAdapter(list[Post], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


@dataclass(frozen=True)
class Delivery:
    conversation: ReplyBuilder
    transport: Transport
    inbox: JobQueue
    turns: AnswerStore

    def __call__(self, taken: ClaimedJob) -> bool:
        """Whether the request was one for the bot. Raises `TransientPostError`."""
        request, posts = taken.request, self._reply(taken)
        places = {(post.channel, post.thread) for post in posts if taken.tries > 1 and not post.response_url}
        found: dict[str, str] = {}
        for place in places:
            with suppress(PermanentPostError):
                found |= self.transport.posted(*place, request.ts)
        for at, post in enumerate(posts):
            key = digest(request.ts, at)[:10]
            try:
                ts = found.get(key) or self.transport.post(post, key)
            except PermanentPostError as error:
                self._say_elsewhere(request, post, error)
                break
            if post.turn:
                self.turns.move_to_thread(post.turn, ts)
        return bool(posts) or request.kind != "overheard"

    def tell(self, request: Job, text: str) -> None:
        """A word in passing, which may be lost."""
        with suppress(TransientPostError, PermanentPostError):
            for post in _notice(request, text):
                self.transport.post(post)

    def _reply(self, taken: ClaimedJob) -> list[Post]:
        request = taken.request
        if taken.reply:
            return _POSTS.validate_json(taken.reply)
        try:
            posts = self.conversation.reply(request) if taken.crashes < MAX_CRASHES else _notice(request, INTERRUPTED)
        except TransientPostError:
            raise
        except Exception as error:
            if isinstance(error, IdentityUnavailable) and (
                taken.tries < IDENTIFYING_TRIES or request.kind == "schedule"
            ):
                raise TransientPostError(str(error)) from error
            posts = _notice(request, explain(error))
        with suppress(sqlite3.OperationalError):  # On a full disk the keys still keep it from being posted twice.
            self.inbox.save_reply(request, _POSTS.dump_json(posts).decode())
        return posts

    def _say_elsewhere(self, request: Job, refused: Post, error: PermanentPostError) -> None:
        log.warning("A reply could not be posted in %s: %s", refused.channel, error)
        with suppress(TransientPostError, PermanentPostError):
            if isinstance(refused.content, File):
                told = Post(
                    refused.channel, refused.thread, notice(f"I could not attach {refused.content.name}. {error}")
                )
            elif refused.channel != request.channel:
                told = Post.replying(request, notice(f"The reply is for you alone, and I cannot message you. {error}"))
            else:
                advice = f"I could not reply where you asked. {error} Invite me to that channel, or ask me here."
                told = Post(self.transport.direct_channel(request.user), None, notice(advice))
            self.transport.post(told)


def _notice(request: Job, text: str) -> list[Post]:
    return [] if request.kind == "overheard" else [Post.replying(request, notice(text))]
