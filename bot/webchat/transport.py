"""The local chat as a `Transport`: one person, one channel, and a screen that outlasts a restart."""

import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from agents.core.question import ThreadMessage
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.transport import File, PermanentPostError, Post
from bot.render.blocks.kit import Block, Message
from bot.store.jobs import Job, make_ts
from bot.webchat.history import ChatHistory, Entry
from data.errors import AskwellError

CHANNEL = "CHAT"
PRIVATE_RESPONSE_URL = "only you"
"""Takes the place of Slack's response URL, to mark a private reply."""
HISTORY_FOLDER = "chat"
MAX_STEPS = 6
LONG_POLL_SECONDS = 25


class WebChatTransport:
    """Holds what the page shows, and implements `Transport` by changing it."""

    interface = "chat"

    def __init__(self, service: Service, user: str) -> None:
        self.user = user
        self._service = service
        self._history = ChatHistory(service.folder / HISTORY_FOLDER)
        self._steps: dict[str, list[str]] = {}
        self._views: dict[str, Block] = {}
        self._version = int(time.time() * 1000)  # Later than any version that a page saw before a restart.
        self._entry_versions = dict.fromkeys(self._history.entries, self._version)
        self._changed = threading.Condition()

    @property
    def is_empty(self) -> bool:
        return not self._history.entries

    def wait_for_screen(self, seen_version: int) -> dict[str, Any]:
        """Return what is shown, as soon as it differs from the version that the page has seen, or on timeout.

        `kept` names every entry, and `entries` holds only those that the page lacks.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._version != seen_version, LONG_POLL_SECONDS)
            since = seen_version if seen_version <= self._version else 0
            entries = self._history.entries
            return {
                "version": self._version,
                "kept": list(entries),
                "entries": [entry.model_dump() for ts, entry in entries.items() if self._entry_versions[ts] > since],
                "files": self._history.list_files(),
                "steps": dict(self._steps),
                **self._views,
            }

    def get_file(self, ts: str) -> File | None:
        with self._changed:
            entry, content = self._history.entries.get(ts), self._history.read_file(ts)
        return File(entry.file, entry.text, content) if entry and entry.file and content is not None else None

    def show_user_message(self, text: str, thread: str) -> str:
        """Show what the person typed, and return its `ts`."""
        return self._show_entry(Entry(ts=make_ts(), thread=thread, text=text, mine=True))

    def show_step(self, thread: str, step: str) -> None:
        """Add to the steps that a thread shows until its reply comes."""
        with self._change_screen():
            earlier = [other for other in self._steps.get(thread, []) if other != step]
            self._steps[thread] = [*earlier, step][-MAX_STEPS:]

    def clear_steps(self, thread: str) -> None:
        with self._change_screen():
            self._steps.pop(thread, None)

    def show_progress_message(self, ts: str, thread: str, message: Message) -> None:
        """Show a message in the place of a thread's steps. It is not saved, because a restart ends its work."""
        self.clear_steps(thread)
        self._show_entry(Entry(ts=ts, thread=thread, text=message.text, blocks=message.blocks), is_lasting=False)

    def identify(self, user: str, channel: str, *, is_public: bool, is_shared: bool = False) -> Principal:
        return replace(self._service.identify_local_user("chat", user), channel=CHANNEL)

    def is_direct_message(self, channel: str) -> bool:
        """Return False: the page works like a channel, with each follow-up in its thread."""
        return False

    def open_direct_message(self, user: str) -> str:
        return CHANNEL

    def post(self, post: Post, key: str | None = None) -> str:
        """Show a post, unless one with its key is there: a private reply is sent again without being looked for."""
        with self._change_screen():
            self._steps.pop(post.thread or "", None)
            if key and (ts := self.find_posted(post.channel, post.thread, "").get(key)):
                return ts
            return self._show_entry(self._make_entry(post, key))

    def find_posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        with self._changed:
            return {entry.key: ts for ts, entry in self._history.entries.items() if entry.key}

    def read_thread_history(self, job: Job) -> dict[str, list[ThreadMessage]]:
        return {}  # Every message here is a question to the bot, which is stored with its answer.

    def read_snippet(self, file_id: str) -> str:
        raise AskwellError("This chat takes no files. Paste the text instead.")

    def find_link(self, channel: str, ts: str) -> str | None:
        return None

    def make_progress_display(self, job: Job) -> "_WebChatProgressDisplay":
        return _WebChatProgressDisplay(self, job)

    def post_ephemeral(self, channel: str, thread: str | None, user: str, message: Message) -> None:
        self._show_entry(self._make_entry(Post(channel, thread, message, response_url=PRIVATE_RESPONSE_URL)))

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

    def _make_entry(self, post: Post, key: str | None = None) -> Entry:
        """Return a post as an entry, having saved its attachment."""
        content = post.content
        ts = make_ts()
        entry = partial(Entry, ts=ts, thread=post.thread or "", key=key, private=bool(post.response_url))
        if isinstance(content, Message):
            urls = (f"data:image/png;base64,{b64encode(picture.content).decode()}" for picture in content.pictures)
            return entry(text=content.text, blocks=content.place_pictures([{"image_url": url} for url in urls]))
        try:
            self._history.put_file(ts, content.content)
        except OSError as error:
            raise PermanentPostError(f"It could not be saved in the home folder: {error.strerror}.") from error
        return entry(text=content.title, file=content.name)

    def _show_entry(self, entry: Entry, *, is_lasting: bool = True) -> str:
        with self._change_screen():
            self._history.put(entry, is_lasting=is_lasting)
            self._entry_versions[entry.ts] = self._version + 1
            self._entry_versions = {ts: self._entry_versions[ts] for ts in self._history.entries}
        return entry.ts

    @contextmanager
    def _change_screen(self) -> Iterator[None]:
        """Hold the lock during a change, then wake the pages that wait for one."""
        with self._changed:
            yield
            self._version += 1
            self._changed.notify_all()


class _WebChatProgressDisplay:
    def __init__(self, transport: WebChatTransport, job: Job) -> None:
        self._transport = transport
        self._thread = job.thread or ""
        self._is_awaited = bool(job.thread or job.response_url)
        self._message_ts: str | None = None

    def show_status(self, step: str) -> None:
        if self._is_awaited:
            self._transport.show_step(self._thread, step)

    def show_message(self, message: Message) -> None:
        self._message_ts = self._message_ts or make_ts()
        self._transport.show_progress_message(self._message_ts, self._thread, message)

    def close(self) -> None:
        self._transport.clear_steps(self._thread)
