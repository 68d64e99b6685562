"""The local chat as a transport: one person, one channel, and what is on the screen, kept in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from agents.core.question import ThreadMessage
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.transport import File, Post
from bot.render.blocks.kit import Block, Message
from bot.store.jobs import Job, make_ts

CHANNEL = "CHAT"
ONLY_YOU = "only you"
"""Stands where Slack has a response URL."""
MAX_ENTRIES = 300
WAIT_SECONDS = 25


class WebChatTransport:
    way = "chat"

    def __init__(self, service: Service, user: str) -> None:
        self._service, self.user = service, user
        self._entries: dict[str, dict[str, Any]] = {}
        self._files: dict[str, File] = {}
        self._statuses: dict[str, str] = {}
        self._views: dict[str, Block] = {}
        self._versions = count(1)
        self._version, self._changed = next(self._versions), threading.Condition()

    def screen(self, seen: int) -> dict[str, Any]:
        """All that is shown, as soon as it differs from the version that the page has seen."""
        with self._changed:
            self._changed.wait_for(lambda: self._version != seen, WAIT_SECONDS)
            shown = {"entries": list(self._entries.values()), "statuses": dict(self._statuses)}
            return {"version": self._version, **shown, **self._views}

    def file(self, ts: str) -> File | None:
        return self._files.get(ts)

    def said(self, text: str, thread: str) -> str:
        return self.show({"text": text, "thread": thread, "mine": True})

    def show(self, entry: dict[str, Any], ts: str = "") -> str:
        with self._changing():
            ts = ts or make_ts()
            self._entries[ts] = entry | {"ts": ts}
            self._statuses.pop(entry["thread"], None)
            for old in list(self._entries)[:-MAX_ENTRIES]:
                del self._entries[old]
                self._files.pop(old, None)
        return ts

    def set_status(self, thread: str, doing: str) -> None:
        with self._changing():
            self._statuses[thread] = doing

    def identify(self, user: str, channel: str, public: bool, shared: bool = False) -> Principal:
        return replace(self._service.identify_local_user("chat", user), channel=CHANNEL)

    def direct_channel(self, user: str) -> str:
        return CHANNEL

    def post(self, post: Post, key: str = "") -> str:
        entry: dict[str, Any] = {"thread": post.thread or "", "key": key, "private": bool(post.response_url)}
        if isinstance(post.content, Message):
            return self.show(entry | {"text": post.content.text, "blocks": post.content.blocks})
        self._files[ts := make_ts()] = post.content
        return self.show(entry | {"text": post.content.title, "file": post.content.name}, ts)

    def posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        with self._changed:
            return {entry.get("key", ""): ts for ts, entry in self._entries.items()}

    def talk_before(self, request: Job) -> dict[str, list[ThreadMessage]]:
        return {}  # Every message here is a turn, which the store has.

    def display(self, request: Job) -> "_Display":
        return _Display(self, request.thread)

    def whisper(self, channel: str, thread: str, user: str, message: Message) -> None:
        self.post(Post(channel, thread, message, response_url=ONLY_YOU))

    def open_form(self, trigger: str, form: Block) -> None:
        """Only the page that made up `trigger` opens it."""
        with self._changing():
            self._views["form"] = form | {"trigger": trigger}

    def show_home(self, user: str, view: Block) -> None:
        with self._changing():
            self._views["home"] = view

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            yield
            self._version = next(self._versions)
            self._changed.notify_all()


@dataclass
class _Display:
    room: WebChatTransport
    thread: str
    posted: str = ""

    def status(self, doing: str) -> None:
        self.room.set_status(self.thread, doing)

    def progress(self, message: Message) -> None:
        self.posted = self.room.show(
            {"thread": self.thread, "text": message.text, "blocks": message.blocks}, self.posted
        )
