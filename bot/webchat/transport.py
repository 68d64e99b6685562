"""The local chat as a `Transport`: one person, one channel, and a screen that is kept in memory."""

import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from agents.core.question import ThreadMessage
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.transport import File, Post
from bot.render.blocks.kit import Block, Message
from bot.store.jobs import Job, make_ts

CHANNEL = "CHAT"
PRIVATE_RESPONSE_URL = "only you"
"""Takes the place of Slack's response URL, to mark a private reply."""
MAX_ENTRIES = 300
LONG_POLL_SECONDS = 25


class WebChatTransport:
    """Holds what the page shows, and implements `Transport` by changing it.

    An entry is a message or a file, in the form that the page draws. Outside any thread, its `thread` is empty.
    """

    interface = "chat"

    def __init__(self, service: Service, user: str) -> None:
        self.user = user
        self._service = service
        self._entries: dict[str, dict[str, Any]] = {}
        self._files: dict[str, File] = {}
        self._statuses: dict[str, str] = {}
        self._views: dict[str, Block] = {}
        self._version = 1
        self._changed = threading.Condition()

    def wait_for_screen(self, seen_version: int) -> dict[str, Any]:
        """Return all that is shown, as soon as it differs from the version that the page has seen, or on timeout."""
        with self._changed:
            self._changed.wait_for(lambda: self._version != seen_version, LONG_POLL_SECONDS)
            return {
                "version": self._version,
                "entries": list(self._entries.values()),
                "statuses": dict(self._statuses),
                **self._views,
            }

    def get_file(self, ts: str) -> File | None:
        return self._files.get(ts)

    def show_user_message(self, text: str, thread: str) -> str:
        """Show what the person typed, and return its `ts`."""
        return self.show_entry({"text": text, "thread": thread, "mine": True})

    def show_entry(self, entry: dict[str, Any], ts: str | None = None) -> str:
        """Add an entry, or replace the one at `ts`, and return its `ts`. Its thread's status is cleared."""
        with self._change_screen():
            ts = ts or make_ts()
            self._entries[ts] = entry | {"ts": ts}
            self._statuses.pop(entry["thread"], None)
            for old_ts in list(self._entries)[:-MAX_ENTRIES]:
                del self._entries[old_ts]
                self._files.pop(old_ts, None)
        return ts

    def set_status(self, thread: str, step: str) -> None:
        with self._change_screen():
            self._statuses[thread] = step

    def identify(self, user: str, channel: str, *, is_public: bool, is_shared: bool = False) -> Principal:
        return replace(self._service.identify_local_user("chat", user), channel=CHANNEL)

    def is_direct_message(self, channel: str) -> bool:
        """Return False: the page works like a channel, with each follow-up in its thread."""
        return False

    def open_direct_message(self, user: str) -> str:
        return CHANNEL

    def post(self, post: Post, key: str | None = None) -> str:
        entry: dict[str, Any] = {"thread": post.thread or "", "key": key, "private": bool(post.response_url)}
        if isinstance(post.content, Message):
            return self.show_entry(entry | {"text": post.content.text, "blocks": self._place_pictures(post.content)})
        ts = make_ts()
        self._files[ts] = post.content
        return self.show_entry(entry | {"text": post.content.title, "file": post.content.name}, ts)

    def _place_pictures(self, message: Message) -> list[Block]:
        urls = (f"data:image/png;base64,{b64encode(picture.content).decode()}" for picture in message.pictures)
        return message.place_pictures([{"image_url": url} for url in urls])

    def find_posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        with self._changed:
            return {entry["key"]: ts for ts, entry in self._entries.items() if entry.get("key")}

    def read_thread_history(self, job: Job) -> dict[str, list[ThreadMessage]]:
        return {}  # Every message here is a question to the bot, which is stored with its answer.

    def make_progress_display(self, job: Job) -> "_WebChatProgressDisplay":
        return _WebChatProgressDisplay(self, job.thread or "")

    def post_ephemeral(self, channel: str, thread: str, user: str, message: Message) -> None:
        self.post(Post(channel, thread, message, response_url=PRIVATE_RESPONSE_URL))

    def open_form(self, trigger: str, form: Block) -> None:
        """Offer a form to the open pages. Only the one that made up `trigger` shows it."""
        with self._change_screen():
            self._views["form"] = form | {"trigger": trigger}

    def update_form(self, external_id: str, view: Block) -> None:
        with self._change_screen():
            self._views["update"] = view | {"replaces": external_id}

    def show_home(self, user: str, view: Block) -> None:
        with self._change_screen():
            self._views["home"] = view

    @contextmanager
    def _change_screen(self) -> Iterator[None]:
        """Hold the lock during a change, then wake the pages that wait for one."""
        with self._changed:
            yield
            self._version += 1
            self._changed.notify_all()


class _WebChatProgressDisplay:
    def __init__(self, transport: WebChatTransport, thread: str) -> None:
        self._transport = transport
        self._thread = thread
        self._message_ts: str | None = None

    def show_status(self, step: str) -> None:
        self._transport.set_status(self._thread, step)

    def show_message(self, message: Message) -> None:
        entry = {"thread": self._thread, "text": message.text, "blocks": message.blocks}
        self._message_ts = self._transport.show_entry(entry, self._message_ts)
