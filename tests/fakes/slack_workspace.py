"""One Slack workspace with an app installed: its people, channels, messages and the events they cause."""

import itertools
import threading
import time
from collections import defaultdict

from tests.fakes.slack_socket import SocketMode

# Channel id prefix: (channel_type, the name in its event and its history scope).
CHANNEL_KINDS = {
    "C": ("channel", "channels"),
    "G": ("group", "groups"),
    "M": ("mpim", "mpim"),
    "D": ("im", "im"),
}


class Declined(Exception):
    """An error that a correct app can meet. The first argument is Slack's error code."""

    def __init__(self, *arguments, **fields):
        super().__init__(*arguments)
        self.fields = fields


class Malformed(Declined):
    """An error that is the app's fault, and so is recorded in `refused`."""


def _user(user_id, name, real_name, **fields):
    flags = ("deleted", "is_bot", "is_admin", "is_restricted", "is_ultra_restricted")
    return {
        "id": user_id,
        "team_id": "T1",
        "name": name,
        "real_name": real_name,
        "tz": "UTC",
        "tz_offset": 0,
        "profile": {"real_name": real_name, "display_name": name},
        **dict.fromkeys(flags, False),
        **fields,
    }


class Workspace:
    team = "T1"
    bot_user = "UBOT"
    bot_id = "B1"

    def __init__(self, manifest):
        self.manifest = manifest
        people = [
            _user("U1", "finance_1", "Finance One"),
            _user("U2", "support_1", "Support One"),
            _user("UGUEST", "guest_1", "Guest One", is_restricted=True),
            _user("UOUT", "outsider_1", "Outsider One", team_id="T2"),
            _user(self.bot_user, "askwell", "askwell", is_bot=True),
        ]
        self.users = {person["id"]: person for person in people}
        self.history = defaultdict(list)
        self.shared = {"CSHARED"}
        self.scopes_used = set()
        self.refused = []
        self._socket = SocketMode(self.refused)
        self._changed = threading.Condition()
        self._serial = itertools.count(1)
        self._epoch = int(time.time())

    def _setting(self, *path):
        value = self.manifest
        for key in path:
            value = value.get(key) or {}
        return value

    def _use_scope(self, scope):
        granted = scope in self._setting("oauth_config", "scopes", "bot")
        if granted:
            self.scopes_used.add(scope)
        return granted

    def _joined(self, channel):
        if channel[0] not in CHANNEL_KINDS:
            raise Declined("channel_not_found")
        if channel == "CABSENT":
            raise Declined("not_in_channel")
        return channel

    def _new_ts(self):
        return f"{self._epoch}.{next(self._serial):06}"

    def _store(self, channel, thread, **fields):
        message = {"type": "message", "ts": self._new_ts(), "team": self.team, **fields}
        if thread:
            message["thread_ts"] = thread
        self.history[channel].append(message)
        return message

    def _events(self, channel, message, previous=None):
        """The Events API payloads that this message, or its change from `previous`, causes and the app asks for."""
        if channel == "CABSENT":
            return []
        channel_type, name = CHANNEL_KINDS[channel[0]]
        event = message | {"channel": channel, "event_ts": message["ts"]}
        change = {"type": "message", "subtype": "message_changed", "hidden": True, "channel": channel}
        told = change | {"ts": self._new_ts(), "message": message, "previous_message": previous} if previous else event
        caused = [(f"message.{name}", f"{name}:history", told | {"channel_type": channel_type})]
        mentions_bot = f"<@{self.bot_user}>" in (message["text"] or "")
        if mentions_bot and channel_type != "im" and message.get("user") != self.bot_user:
            caused.append(("app_mention", "app_mentions:read", event | {"type": "app_mention"}))
        payloads = []
        for subscription, scope, body in caused:
            if subscription not in self._setting("settings", "event_subscriptions", "bot_events"):
                continue
            if not self._use_scope(scope):
                self.refused.append(f"{subscription}: missing_scope: {scope}")
                continue
            payloads.append(
                {
                    "type": "event_callback",
                    "team_id": self.team,
                    "api_app_id": "A1",
                    "event": body,
                    "event_id": f"Ev{next(self._serial)}",
                    "event_time": int(time.time()),
                    "authorizations": [{"team_id": self.team, "user_id": self.bot_user, "is_bot": True}],
                    "is_ext_shared_channel": channel in self.shared,
                }
            )
        return payloads
