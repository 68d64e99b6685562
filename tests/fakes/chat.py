"""A team that uses the conversation layer directly, without a socket, and waits for each reply."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime

from bot.app.person import Person
from bot.app.service import Service
from bot.conversation.buttons import Click
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.transport import PermanentPostError
from bot.render.blocks.kit import Message
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Ask
from tests.fakes.block_kit import faults, list_controls, view_faults, visible_text

STEWARDS = ("Dana", "Ravi")
GROUPS = {"Dana": ["SFINANCE"]}


@dataclass
class Shown:
    """A message or a view."""

    blocks: list
    channel: str = ""
    thread: str | None = None
    view: dict = field(default_factory=dict)
    answer: object = None

    @property
    def text(self):
        return visible_text({"blocks": self.blocks, "text": ""})

    @property
    def inputs(self):
        inputs = (block for block in self.blocks if block["type"] == "input")
        return {block["block_id"]: block["element"].get("initial_value", "") for block in inputs}

    def list_buttons(self, beside=""):
        start = next(at for at, block in enumerate(self.blocks) if not beside or beside in Shown([block]).text)
        return [action.get("selected_option", {}) | action for _, action in list_controls(self.blocks[start:])]


class _InlineExecutor:
    def __init__(self, _threads):
        pass

    def submit(self, function, *arguments):
        function(*arguments)

    def shutdown(self):
        pass


class _Silent:
    def show_status(self, step):
        pass

    def show_message(self, message):
        pass

    def close(self):
        pass


class Team:
    """The transport, and the people who use it. Those in `STEWARDS` are stewards. A DM's name starts with “@”."""

    interface = "slack"

    def __init__(self, settings, monkeypatch):
        monkeypatch.setattr("bot.conversation.dispatcher.ThreadPoolExecutor", _InlineExecutor)
        self.settings = settings
        self.shown = []
        self.is_form_open = True
        self._running = ExitStack()
        self._last_answer = None
        self._runs = 0
        self.restart()

    def restart(self):
        self.close()
        self.service = self._running.enter_context(closing(Service(self.settings)))
        answer = self.service.answer

        def record(*arguments):
            self._last_answer = answer(*arguments)
            return self._last_answer

        self.service.answer = record
        self.dispatcher = Dispatcher(self.service, self)
        self._running.enter_context(self.dispatcher.running())
        self.dispatcher.scheduler.pause()

    def close(self):
        self._running.close()

    # What people do. Each returns the last thing that was shown as a result, if anything was.

    def ask(self, text, user="Ana", channel="C1", after=None):
        ts = make_ts()
        channel, thread = (after.channel, after.thread) if after else (channel, ts)
        return self._do(lambda: self.dispatcher.workers.accept(Job(channel, ts, thread, user, Ask(text))))

    def command(self, name, text, user="Ana", channel="C1"):
        def run():
            reply = self.dispatcher.handle_command(name, text, user=user, channel=channel, trigger="", response_url="r")
            self.shown += [Shown(reply.blocks, channel)] if reply else []

        return self._do(run)

    def press(self, shown, label, user="Ana", beside=""):
        buttons = shown.list_buttons(beside)
        button = next((button for button in buttons if button["text"]["text"] == label), None)
        assert button, f"no button {label!r} among {[button['text']['text'] for button in buttons]}"
        click = Click(
            action_id=button["action_id"],
            value=button.get("value", ""),
            user=user,
            channel=shown.channel or f"@{user}",
            thread=shown.thread,
            ts=make_ts(),
            trigger="",
            response_url=None if shown.view else "r",
        )
        return self._do(lambda: self.dispatcher.buttons.press(click))

    def submit(self, form, user="Ana", **inputs):
        """Return the view that the form turns into, if any."""
        before = len(self.shown)
        view = form.view
        outcome = self.dispatcher.forms.submit(
            view["callback_id"], form.inputs | inputs, view["private_metadata"], user
        )
        assert not outcome.errors, outcome.errors
        self._wait()
        updates = [shown for shown in self.shown[before:] if shown.view.get("type") == "modal"]
        return updates[-1] if updates else outcome.replacement and Shown(outcome.replacement["blocks"])

    def complain(self, shown, comment, user="Ana"):
        self.submit(self.press(shown, "Wrong", user), user, comment=comment)

    def verify(self, shown, user="Dana", **inputs):
        return self.submit(self.press(shown, "Verify", user), user, **inputs)

    def open_home(self, user="Dana"):
        return self._do(lambda: self.dispatcher.handle_home_opened(user))

    def run_schedules(self):
        """Make every schedule due, and return their answers in the order in which they were set."""
        store = self.service.team_db
        posted = []
        for (schedule_id,) in store.db.execute("SELECT id FROM schedules ORDER BY id").fetchall():
            self._runs += 1
            due = datetime.fromtimestamp(self._runs, UTC)
            store.write("UPDATE schedules SET due = ? WHERE id = ?", [due.isoformat("T", "microseconds"), schedule_id])
            posted.append(self._do(lambda due=due: self.dispatcher.enqueue_due_schedules(due)))
        return posted

    def announce_corrections(self):
        return self._do(self.dispatcher.announce_corrections)

    def _do(self, act):
        before = len(self.shown)
        act()
        self._wait()
        return self.shown[-1] if len(self.shown) > before else None

    def _wait(self):
        deadline = time.monotonic() + 60
        while self.service.team_db.db["inbox"].count_where("state <> 'done'"):
            assert time.monotonic() < deadline
            time.sleep(0.002)

    # The transport

    def identify(self, user, channel, *, is_public, is_shared=False):
        is_direct = self.is_direct_message(channel)
        person = Person(user, user, user, is_steward=user in STEWARDS, groups=frozenset(GROUPS.get(user, ())))
        shared = is_shared if is_public and not is_direct else None
        return self.service.identify_slack_user(person, channel, shared, is_direct_message=is_direct)

    def is_direct_message(self, channel):
        return channel.startswith("@")

    def open_direct_message(self, user):
        return f"@{user}"

    def post(self, post, key=None):
        ts = make_ts()
        if isinstance(post.content, Message):
            thread = None if post.response_url else post.thread or ts
            self.shown.append(Shown(post.content.blocks, post.channel, thread, answer=self._last_answer))
        return ts

    def find_posted(self, channel, thread, since):
        return {}

    def read_thread_history(self, job):
        return {}

    def read_snippet(self, file_id):
        raise PermanentPostError("no files")

    def find_link(self, channel, ts):
        return f"https://chat.example/{channel}/{ts}"

    def make_progress_display(self, job):
        return _Silent()

    def post_ephemeral(self, channel, thread, user, message):
        self.shown.append(Shown(message.blocks, channel))

    def open_form(self, trigger, form):
        self._show_view(form)

    def update_form(self, external_id, view):
        if not self.is_form_open:
            raise PermanentPostError("closed")
        self._show_view(view)

    def show_home(self, user, view):
        self._show_view(view)

    def _show_view(self, view):
        assert not (view_faults(view) if view["type"] == "modal" else faults(view["blocks"], "modal"))
        self.shown.append(Shown(view["blocks"], view=view))
