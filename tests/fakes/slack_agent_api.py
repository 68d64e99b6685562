"""The Web API methods with which an agent shows its work: sessions, streams, status lines and suggested prompts."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from tests.fakes.slack_workspace import Declined, Malformed, Workspace

STREAM_CALLS_PER_MINUTE = {"start": 20, "append": 100, "stop": 20}
SESSION_STATUSES = ("active", "processing", "suspended", "closed")
TASK_STATUSES = ("pending", "in_progress", "complete", "error")


@dataclass
class Stream:
    thread: str
    tasks: dict = field(default_factory=dict)
    is_open: bool = True


class AgentApi(Workspace):
    def __init__(self, manifest):
        super().__init__(manifest)
        self.sessions = {}
        self.streams = {}
        self.status_lines = {}
        self.prompts = {}
        self._statuses = defaultdict(list)
        self._stream_calls = defaultdict(list)

    def shows_progress(self, thread):
        """Whether a thread has a status or a list of steps right now. Posting a reply ends only a status line."""
        with self._changed:
            is_processing = self.sessions.get(thread, {}).get("status") == "processing"
            has_stream = any(stream.thread == thread for stream in self.streams.values())
            return is_processing or has_stream or thread in self.status_lines

    def _list_agent_methods(self):
        return {
            "agents.sessions.setStatus": (self._set_session, "chat:write", "channel_id", "thread_ts", "status"),
            "assistant.threads.setStatus": (self._set_status_line, "chat:write", "channel_id", "thread_ts"),
            "assistant.threads.setSuggestedPrompts": (self._set_prompts, None, "channel_id", "prompts"),
            "chat.startStream": (self._start_stream, "chat:write", "channel", "thread_ts"),
            "chat.appendStream": (self._append_stream, "chat:write", "channel", "ts", "chunks"),
            "chat.stopStream": (self._stop_stream, "chat:write", "channel", "ts"),
            "chat.delete": (self._delete, "chat:write", "channel", "ts"),
        }

    def _set_session(self, params):
        if not self._setting("features", "agent_view") or not self._use_scope("assistant:write"):
            raise Declined("feature_disabled")
        self._joined(params["channel_id"])
        if params["status"] not in SESSION_STATUSES or len(params.get("title", "")) > 200:
            raise Malformed("invalid_arguments", str(params))
        thread = params["thread_ts"]
        if thread not in self.sessions:  # Only a new session takes a title.
            self.sessions[thread] = {"title": params.get("title")}
            self._statuses[thread] += filter(None, [params.get("title")])
        self.sessions[thread]["status"] = params["status"]
        if "agent_session_stopped" not in self._setting("settings", "event_subscriptions", "bot_events"):
            return {"warning": "missing_agent_session_stopped_event_subscription"}
        return {}

    def _set_status_line(self, params):
        self._joined(params["channel_id"])
        if "status" not in params:
            raise Malformed("invalid_arguments", "missing status")
        thread = params["thread_ts"]
        self.status_lines.pop(thread, None)
        if params["status"]:
            self.status_lines[thread] = params["status"]
            self._statuses[thread].append(params["status"])
        return {}

    def _set_prompts(self, params):
        if not self._use_scope("assistant:write"):
            raise Declined("missing_scope")
        if len(params["prompts"]) > 4 or any(prompt.keys() != {"title", "message"} for prompt in params["prompts"]):
            raise Malformed("invalid_arguments", str(params))
        self.prompts[params["channel_id"]] = params["prompts"]
        return {}

    def _start_stream(self, params):
        channel = self._joined(params["channel"])
        self._count_stream_call("start")
        if channel[0] != "D" and not (params.get("recipient_user_id") and params.get("recipient_team_id")):
            raise Malformed("missing_recipient_user_id")
        message = self._store(channel, params["thread_ts"], user=self.bot_user, bot_id=self.bot_id, text="")
        self.streams[message["ts"]] = Stream(params["thread_ts"])
        self._add_chunks(self.streams[message["ts"]], params.get("chunks", []))
        return {"channel": channel, "ts": message["ts"]}

    def _append_stream(self, params):
        self._count_stream_call("append")
        self._add_chunks(self._find_open_stream(params), params["chunks"])
        return {}

    def _stop_stream(self, params):
        self._count_stream_call("stop")
        stream = self._find_open_stream(params)
        stream.is_open = False
        self.sessions.setdefault(stream.thread, {})["status"] = params.get("session_status", "active")
        return {}

    def _delete(self, params):
        messages = self.history[self._joined(params["channel"])]
        message = next((message for message in messages if message["ts"] == params["ts"]), None)
        if not message:
            raise Declined("message_not_found")
        if message.get("user") != self.bot_user:
            raise Malformed("cant_delete_message")
        messages.remove(message)
        self.streams.pop(params["ts"], None)
        return {}

    def _find_open_stream(self, params):
        if params["ts"] not in self.streams:
            raise Declined("message_not_found")
        if not self.streams[params["ts"]].is_open:
            raise Declined("message_not_in_streaming_state")
        return self.streams[params["ts"]]

    def _add_chunks(self, stream, chunks):
        for chunk in chunks:
            match chunk:
                case {"type": "plan_update", "title": str(title)} if len(title) <= 256:
                    pass
                case {"type": "task_update", "id": str(name), "title": str(title), "status": status} if (
                    len(title) <= 256 and status in TASK_STATUSES
                ):
                    self._statuses[stream.thread] += [] if name in stream.tasks else [title]
                    stream.tasks[name] = title, status
                case _:
                    raise Malformed("invalid_chunks", str(chunk))

    def _count_stream_call(self, kind):
        now = time.monotonic()
        self._stream_calls[kind] = [*(at for at in self._stream_calls[kind] if at > now - 60), now]
        if len(self._stream_calls[kind]) > STREAM_CALLS_PER_MINUTE[kind]:
            raise Declined("ratelimited")
