"""A stand-in for Slack, in which tests act as people and watch what the app does.

Channels go by the first letter of their id: C public, G private, M group DM, D DM. The bot is in all but
CABSENT, and CSHARED is shared with another team. An action that Slack would not offer a person, such as an
undeclared command or a missing button, raises AssertionError.
"""

import itertools
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from websockets.exceptions import ConnectionClosed

from tests.fakes.block_kit import list_controls
from tests.fakes.loopback import serve_http
from tests.fakes.shapes import nodes
from tests.fakes.slack_web_api import Malformed, ResponseUrl, WebApi, check_message, check_view


@dataclass
class Interaction:
    """A command or a click: the ack's payload, and a wait for the next body posted to its response_url."""

    ack: dict | None
    wait_response: Callable


class Slack(WebApi):
    def __init__(self, manifest):
        super().__init__(manifest)
        self._delivered = {}
        self._retries = Counter()
        self._returned = Counter()
        self._mention_order = itertools.cycle([-1, 1])
        self._stack = ExitStack()

    def __enter__(self):
        self._url = self._stack.enter_context(serve_http(self._answer))
        self._stack.enter_context(self._socket)
        self.api_url = f"{self._url}/api/"
        return self

    def __exit__(self, *exc_info):
        self._stack.close()

    def wait_connected(self, timeout=60):
        self._socket.wait_connected(timeout)

    def is_connected(self):
        return self._socket.is_connected()

    def disconnect(self):
        """Ask the app to move to a new socket, and wait until it has."""
        self._socket.refresh()

    @property
    def ack_seconds(self):
        return self._socket.ack_seconds

    def say(self, *arguments, **fields):
        """Post as a person, with the text as Slack would deliver it. Return the message's ts."""
        ts = self.write(*arguments, **fields)
        self._deliver(self._delivered[ts], retry_attempt=0, retry_reason="")
        return ts

    def try_delivering(self, ts):
        """Whether the message's events were acked. An app that is down is no fault."""
        try:
            waits = [self._socket.send("events_api", payload) for payload in self._delivered[ts]]
        except (AssertionError, ConnectionClosed):
            return False
        return all([wait(excuse_hangup=True, missing=False) is not False for wait in waits])  # noqa: C419

    def write(self, text, user="U1", channel="C1", thread=None, **event_fields):
        """The same as `say`, but the app is not told yet."""
        if channel.startswith("D"):
            home = self._setting("features", "app_home")
            writable = home.get("messages_tab_enabled") and not home.get("messages_tab_read_only_enabled", 1)
            assert writable, "the manifest does not let people send the app DMs"
        fields = {"user": user, "text": text}
        if channel in self.shared or self._team_of(user) != self.team:
            fields |= dict.fromkeys(("team", "user_team", "source_team"), self._team_of(user))
        with self._changed:
            message = self._store(channel, thread, **fields | event_fields)
            payloads = self._events(channel, message)
            if len(payloads) > 1:
                payloads = payloads[:: next(self._mention_order)]
            self._delivered[message["ts"]] = payloads
        return message["ts"]

    def edit(self, ts, text, channel="C1"):
        """Change a person's message. With the same text, Slack changes it by itself, as when it unfurls a link."""
        with self._changed:
            [message] = [message for message in self.history[channel] if message["ts"] == ts]
            previous = dict(message)
            if text != message["text"]:
                message |= {"text": text, "edited": {"user": message["user"], "ts": f"{int(time.time())}.000000"}}
            payloads = self._events(channel, dict(message), previous)
        self._deliver(payloads, retry_attempt=0, retry_reason="")

    def attach(self, content, name="query.sql", **fields):
        """Return the fields with which `say` attaches a file."""
        file_id = f"F{next(self._serial)}"
        file = {"id": file_id, "name": name, "filetype": name.rpartition(".")[2], "size": len(content)}
        file |= {"url_private_download": f"{self._url}/files-pri/{file_id}/{name}", **fields}
        self.attachments[file_id] = file, content
        return {"subtype": "file_share", "files": [file]}

    def press_stop(self, thread, user="U1", channel="C1"):
        """Press Slack's own Stop button. That ends the thread's streams, and leaves its status as it is."""
        assert "agent_session_stopped" in self._setting("settings", "event_subscriptions", "bot_events")
        assert self.sessions[thread]["status"] == "processing", "there is no Stop button"
        with self._changed:
            stopped = [ts for ts, stream in self.streams.items() if stream.thread == thread and stream.is_open]
            for ts in stopped:
                self.streams[ts].is_open = False
        event = {"type": "agent_session_stopped", "channel": channel, "thread_ts": thread, "user": user}
        event |= {"streaming_message_ts": stopped, "event_ts": self._new_ts()}
        self._deliver([{"type": "event_callback", "team_id": self.team, "event": event}])

    def redeliver(self, ts):
        self._retries[ts] += 1
        self._deliver(self._delivered[ts], retry_attempt=self._retries[ts], retry_reason="timeout")

    def command(self, name, text, user="U1", channel="C1"):
        declared = [command["command"] for command in self._setting("features", "slash_commands")]
        assert name in declared, f"the manifest declares {declared}, not {name}"
        assert self._use_scope("commands"), "the manifest lacks the commands scope"
        payload = {
            "command": name,
            "text": text,
            "user_id": user,
            "user_name": self.users.get(user, {}).get("name", user),
            "team_id": self._team_of(user),
            "channel_id": channel,
            "api_app_id": "A1",
            "is_enterprise_install": "false",
        }
        return self._interact("slash_commands", payload, channel)

    def click(self, message, label, user="U1", nth=0):
        """Press a button in a post, an ephemeral message, a response_url body or a command's ack."""
        matches = [shown for shown in self._shown if shown[0] is message]
        matches = matches or [shown for shown in self._shown if message in (shown[0], shown[2])]
        assert matches, f"the app never sent {message}"
        _, channel, shown = matches[-1]
        controls = list(list_controls(shown.get("blocks", [])))
        buttons = [action | {"action_ts": self._new_ts()} for _, action in controls]
        labels = [label for label, _ in controls]
        assert label in labels, f"no button {label!r} among {labels}"
        ephemeral = "is_ephemeral" in shown
        container = {"message_ts": shown["ts"], "channel_id": channel, "is_ephemeral": ephemeral}
        if "thread_ts" in shown:
            container["thread_ts"] = shown["thread_ts"]
        payload = self._interactive("block_actions", user) | {
            "container": {"type": "message", **container},
            "channel": {"id": channel},
            "actions": [[button for button, other in zip(buttons, labels, strict=True) if other == label][nth]],
        }
        return self._interact("interactive", payload | ({} if ephemeral else {"message": shown}), channel)

    def open_app(self, tab="home", user="U1"):
        assert "app_home_opened" in self._setting("settings", "event_subscriptions", "bot_events")
        event = {"type": "app_home_opened", "user": user, "channel": f"D{user}", "tab": tab}
        self._deliver([{"type": "event_callback", "team_id": self.team, "event": event}])

    def wait_home(self, user="U1", timeout=30):
        return self._next(f"home of {user}", lambda: self.homes[user], timeout)

    def click_at_home(self, beside, user="U1", label=None):
        """Press the button in the latest Home tab's row with this text, or the next one with `label` from there on."""
        blocks = self.homes[user][-1]["blocks"]
        start = next(at for at, block in enumerate(blocks) if beside in block.get("text", {}).get("text", ""))
        row, button = next(
            (block, node)
            for block in blocks[start:]
            for node in nodes(block)
            if node.get("type") == "button" and label in (None, node["text"]["text"])
        )
        payload = self._interactive("block_actions", user) | {
            "container": {"type": "view", "view_id": "V0"},
            "actions": [button | {"block_id": row["block_id"], "action_ts": self._new_ts()}],
            "trigger_id": self._new_trigger(),
        }
        self._socket.send("interactive", payload)()

    def shortcut(self, name, message, user="U1", channel="C1"):
        [declared] = [shortcut for shortcut in self._setting("features", "shortcuts") if shortcut["name"] == name]
        fields = {"callback_id": declared["callback_id"], "message": message, "channel": {"id": channel}}
        return self._interact("interactive", self._interactive("message_action", user) | fields, channel)

    def wait_file(self, timeout=60):
        return self._next("file", lambda: self.files, timeout)

    def submit(self, view, values, user="U1", then_close=False):
        """Submit a modal with {block_id: text}; other inputs keep their initial values. Return the ack."""
        inputs = {block["block_id"]: block for block in view["blocks"] if block["type"] == "input"}
        assert values.keys() <= inputs.keys(), f"the modal's inputs are {list(inputs)}"
        state = {}
        for block_id, block in inputs.items():
            element = block["element"]
            value = values.get(block_id, element.get("initial_value")) or None
            assert value or block.get("optional"), f"{block_id} is required"
            fits = not value or element.get("min_length", 0) <= len(value) <= element.get("max_length", 3000)
            assert fits, f"{block_id} does not take {len(value)} characters"
            state[block_id] = {element["action_id"]: {"type": element["type"], "value": value}}
        payload = self._interactive("view_submission", user)
        payload |= {"view": view | {"state": {"values": state}}, "trigger_id": self._new_trigger()}
        ack = self._socket.send("interactive", payload)()
        with self._checking("view_submission ack"):
            match ack:
                case None | {"response_action": "clear"}:
                    pass
                case {"response_action": "update" | "push"}:
                    check_view(ack.get("view"))
                    if "external_id" in ack["view"] and not then_close:
                        self._open_views[ack["view"]["external_id"]] = view
                case {"response_action": "errors", "errors": dict(errors)} if errors.keys() <= inputs.keys():
                    pass
                case _:
                    raise Malformed("invalid_response_action", str(ack))
        return ack

    def submit_and_wait(self, view, values, user="U1"):
        """Submit a modal whose outcome comes after the ack, and return the view that it turns into."""
        ack = self.submit(view, values, user)
        assert ack["response_action"] == "update", ack
        return self._next("updated view", lambda: self._updated_views, 30)

    def replies(self, thread_ts):
        """The bot's posts in a thread, or its unthreaded posts for None."""
        return [post for post in self._posts if post.get("thread_ts") == thread_ts]

    def statuses(self, thread_ts):
        """Every status line, title and step that was ever shown in a thread."""
        return list(self._statuses[thread_ts])

    def wait_reply(self, thread_ts, timeout=30):
        return self._next(f"reply in thread {thread_ts}", lambda: self.replies(thread_ts), timeout)

    def wait_view(self, timeout=30):
        return self._next("view", lambda: self._views, timeout)

    def _next(self, what, items, timeout):
        with self._changed:
            if not self._changed.wait_for(lambda: len(items()) > self._returned[what], timeout):
                recent = "".join(f"\n  {method} {params!s:.400}" for method, params in self.calls[-8:])
                raise AssertionError(f"no {what} in {timeout} s\nrefused: {self.refused}\ncalls:{recent}")
            self._returned[what] += 1
            return items()[self._returned[what] - 1]

    def _team_of(self, user):
        return self.users.get(user, {}).get("team_id", self.team)

    def _new_trigger(self):
        trigger = f"trigger.{next(self._serial)}"
        self._triggers[trigger] = time.monotonic()
        return trigger

    def _deliver(self, payloads, **retry):
        # All go out before any ack is awaited, so the app handles them at the same time.
        for wait in [self._socket.send("events_api", payload, **retry) for payload in payloads]:
            wait()

    def _interactive(self, kind, user):
        assert self._setting("settings", "interactivity", "is_enabled"), "the manifest lacks interactivity"
        name = self.users.get(user, {}).get("name", user)
        person = {"id": user, "username": name, "name": name, "team_id": self._team_of(user)}
        return {"type": kind, "user": person, "team": {"id": self.team}, "api_app_id": "A1"}

    def _interact(self, kind, payload, channel):
        path = f"/respond/{next(self._serial)}"
        hook = self._response_urls[path] = ResponseUrl(channel)
        payload = payload | {"response_url": self._url + path, "trigger_id": self._new_trigger()}
        ack = self._socket.send(kind, payload)()
        if ack and (ack.get("text") or ack.get("blocks")):
            with self._checking(f"{kind} ack"):
                check_message(ack)
                if kind == "slash_commands":
                    self._show(ack, channel, public=ack.get("response_type") == "in_channel")
        return Interaction(ack, lambda timeout=30: self._next(f"post to {path}", lambda: hook.bodies, timeout))

    @contextmanager
    def _checking(self, what):
        with self._changed:
            try:
                yield
            except Malformed as error:
                self.refused.append(": ".join([what, *error.args]))
