"""Getting one request's reply into the chat exactly once.

The reply is stored before it is posted, and each post carries a key. A later try posts only the keys it cannot find.
"""

import logging
import sqlite3
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter

from bot.talk.conversation import Conversation
from bot.talk.notices import explain, notice
from bot.talk.transport import Post, Transport, Undelivered, Unwelcome
from kg.graph.memo import digest
from kg.team.inbox import Inbox, Request, Taken
from kg.team.turns import Turns

log = logging.getLogger(__name__)

MAX_TRIES = 3
"""A question that has gone down with the bot this often may be what brings it down."""
INTERRUPTED = "I was interrupted while I worked on this, and have no answer. Please ask again."
_POSTS = TypeAdapter(list[Post], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


@dataclass(frozen=True)
class Responder:
    conversation: Conversation
    transport: Transport
    inbox: Inbox
    turns: Turns

    def __call__(self, taken: Taken) -> bool:
        """Whether the request was one for the bot. Raises `Undelivered`."""
        request, posts = taken.request, self._reply(taken)
        try:
            self._deliver(request, posts, is_repeat=taken.tries > 1)
        except Unwelcome as error:
            log.warning("A reply could not be posted in %s: %s", request.channel, error)
            with suppress(Undelivered, Unwelcome):
                direct = self.transport.direct_channel(request.user)
                self.transport.post(Post(direct, None, notice(f"I could not reply where you asked. {error}")))
        return bool(posts) or request.kind != "overheard"

    def tell(self, request: Request, text: str) -> None:
        """A word in passing, which may be lost."""
        with suppress(Undelivered, Unwelcome):
            for post in _notice(request, text):
                self.transport.post(post)

    def _reply(self, taken: Taken) -> list[Post]:
        request = taken.request
        if taken.reply:
            return _POSTS.validate_json(taken.reply)
        try:
            posts = self.conversation.reply(request) if taken.tries <= MAX_TRIES else _notice(request, INTERRUPTED)
        except Undelivered:
            raise
        except Exception as error:
            posts = _notice(request, explain(error))
        with suppress(sqlite3.OperationalError):  # On a full disk the keys still keep it from being posted twice.
            self.inbox.keep_reply(request, _POSTS.dump_json(posts).decode())
        return posts

    def _deliver(self, request: Request, posts: list[Post], is_repeat: bool) -> None:
        places = {(post.channel, post.thread) for post in posts if is_repeat and not post.response_url}
        found = {key: ts for place in places for key, ts in self.transport.posted(*place, request.ts).items()}
        for at, post in enumerate(posts):
            key = digest(request.ts, at)[:10]
            ts = found.get(key) or self.transport.post(post, key)
            if post.turn:
                self.turns.move(post.turn, ts)


def _notice(request: Request, text: str) -> list[Post]:
    return [] if request.kind == "overheard" else [Post.replying(request, notice(text))]
