"""Slack's HTTP side: the Web API methods and response_urls."""

import copy
import json
import math
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from tests.fakes import block_kit
from tests.fakes.shapes import nodes
from tests.fakes.slack_agent_api import AgentApi
from tests.fakes.slack_workspace import CHANNEL_KINDS, Declined, Malformed

TRIGGER_SECONDS = 3
RESPONSE_URL_USES = 5


@dataclass
class ResponseUrl:
    channel: str
    bodies: list = field(default_factory=list)


def check_message(message):
    found = block_kit.faults(message.get("blocks") or [])
    if found:
        raise Malformed("msg_blocks_too_long" if found == [block_kit.TOO_LONG] else "invalid_blocks", *found)
    if not message.get("text") and not message.get("blocks"):
        raise Malformed("no_text")


def check_view(view):
    if found := block_kit.view_faults(view):
        raise Malformed("invalid_arguments", *found)


def _with_ids(blocks):
    """Slack names the blocks and controls that the app left unnamed."""
    blocks = copy.deepcopy(blocks)
    for number, block in enumerate(blocks):
        block.setdefault("block_id", f"auto{number}")
    for number, node in enumerate(nodes(blocks)):
        if node.get("type") in ("button", "plain_text_input"):
            node.setdefault("action_id", f"auto{number}")
    return blocks


def _as_read(messages, params):
    """A message's metadata has its payload only for those who ask for it."""
    if params.get("include_all_metadata") in (True, "1", "true"):
        return messages
    return [m | {"metadata": {"event_type": m["metadata"]["event_type"]}} if "metadata" in m else m for m in messages]


def _params(query, headers, body):
    params = dict(parse_qsl(query, keep_blank_values=True))
    try:
        if body and headers.get_content_type() == "application/json":
            params |= json.loads(body)
        else:
            params |= parse_qsl(body.decode(), keep_blank_values=True)
        for key in ("blocks", "view", "chunks", "prompts"):
            if isinstance(params.get(key), str):
                params[key] = json.loads(params[key])
    except (ValueError, TypeError) as error:
        raise Malformed("invalid_json", str(error)) from error
    return params


class WebApi(AgentApi):
    bot_token = "xoxb-stand-in"
    app_token = "xapp-stand-in"

    def __init__(self, manifest):
        super().__init__(manifest)
        self.calls = []
        self.ephemerals = []
        self.files = []
        self.attachments = {}
        self.groups = {"S1": ["U2"]}
        self.unavailable = {}
        """The error code of each method that this workspace always refuses."""
        self.unknown_blocks = set()
        """The types of block that `blocks.validate` does not know here."""
        self.homes = defaultdict(list)
        self._uploads = {}
        self._posts = []
        self._views = []
        self._open_views = {}
        self.pictures = {}
        self.tries_until_picture_is_ready = 0
        self.lacking_blocks = set()
        self.block_refusals = 0
        self._updated_views = []
        self._failures = defaultdict(deque)
        self._triggers = {}
        self._response_urls = {}
        self._shown = []  # (what the app sent, its channel, the message that Slack made of it)

    def fail_next(self, method, error=None, status=200, retry_after=None, takes_effect=False):
        """Make the next call of this method fail, without recording it in `refused`."""
        error = error or ("ratelimited" if status == 429 else "internal_error")
        headers = {} if retry_after is None else {"Retry-After": retry_after}
        self._failures[method].append((takes_effect, (status, {"ok": False, "error": error}, headers)))

    def _answer(self, verb, path, headers, body):
        url = urlsplit(path)
        if upload := self._uploads.get(url.path.removeprefix("/upload/")):
            upload["content"] = body
            return 200, "OK", {}
        if url.path.startswith("/files-pri/"):
            return self._download(url.path.split("/")[2], headers)
        hook = self._response_urls.get(url.path)
        method = "response_url" if hook else url.path.removeprefix("/api/")
        with self._changed:
            self._changed.notify_all()
            try:
                params = _params(url.query, headers, body)
                token = headers.get("Authorization", "").removeprefix("Bearer ")
                token = params.pop("token", None) or token
                self.calls.append((method, params))
                if self._failures[method]:
                    takes_effect, failure = self._failures[method].popleft()
                    if takes_effect:
                        self._call(method, token, params)
                    return failure
                if hook:
                    self._respond(hook, params)
                    return 200, "ok", {}
                scopes = ",".join(self._setting("oauth_config", "scopes", "bot"))
                return 200, {"ok": True, **self._call(method, token, params)}, {"X-OAuth-Scopes": scopes}
            except Declined as error:
                if isinstance(error, Malformed):
                    self.refused.append(": ".join([method, *error.args]))
                code = error.args[0]
                status = 200 if not hook else 404 if code == "used_url" else 400
                return status, {"ok": False, "error": code, **error.fields}, {}

    def _call(self, method, token, params):
        methods = {  # The handler, its scope and the arguments that it requires.
            "auth.test": (self._auth_test, None),
            "apps.connections.open": (self._open_connection, None),
            "chat.postMessage": (self._post_message, "chat:write", "channel"),
            "chat.update": (self._update_message, "chat:write", "channel", "ts"),
            "chat.postEphemeral": (self._post_ephemeral, "chat:write", "channel", "user"),
            "conversations.replies": (self._read_thread, None, "channel", "ts"),
            "conversations.history": (self._read_channel, None, "channel"),
            "conversations.info": (self._channel_info, None, "channel"),
            "conversations.open": (self._open_direct, "im:write", "users"),
            "files.getUploadURLExternal": (self._upload_url, "files:write", "filename", "length"),
            "files.completeUploadExternal": (self._complete_upload, "files:write", "files"),
            "views.publish": (self._publish_home, None, "user_id", "view"),
            "users.info": (self._user_info, "users:read", "user"),
            "usergroups.list": (self._list_groups, "usergroups:read"),
            "files.info": (self._file_info, None, "file"),
            "chat.getPermalink": (self._get_permalink, None, "channel", "message_ts"),
            "blocks.validate": (self._validate_blocks, None, "blocks"),
            "views.open": (self._open_view, None, "trigger_id", "view"),
            "views.update": (self._update_view, None, "external_id", "view"),
            **self._list_agent_methods(),
        }
        if method not in methods:
            raise Malformed("unknown_method")
        if token not in (self.bot_token, self.app_token):
            raise Declined("invalid_auth" if token else "not_authed")
        if (token == self.app_token) != (method == "apps.connections.open"):
            raise Declined("not_allowed_token_type")
        if method in self.unavailable:
            raise Declined(self.unavailable[method])
        handler, scope, *required = methods[method]
        if scope:
            self._need(scope)
        if missing := [name for name in required if not params.get(name)]:
            raise Malformed("invalid_arguments", f"missing {missing}")
        if (thread := params.get("thread_ts")) and not re.fullmatch(r"'\d+\.\d+'", repr(thread)):
            raise Malformed("invalid_thread_ts", repr(thread))
        return handler(params)

    def _need(self, scope):
        if not self._use_scope(scope):
            raise Malformed("missing_scope", scope)

    def _show(self, sent, channel, public):
        """Put the app's message on screen. A public one joins the history and is echoed as an event."""
        content = {"text": sent.get("text") or ""}
        if sent.get("blocks"):
            content["blocks"] = _with_ids(sent["blocks"])
        if sent.get("metadata"):
            if sent["metadata"].keys() != {"event_type", "event_payload"}:
                raise Malformed("invalid_metadata_format")
            content["metadata"] = sent["metadata"]
        if public:
            thread = sent.get("thread_ts")
            self.status_lines.pop(thread, None)
            message = self._store(channel, thread, user=self.bot_user, bot_id=self.bot_id, **content)
            for payload in self._events(channel, message):
                self._socket.send_unattended("events_api", payload, retry_attempt=0, retry_reason="")
        else:
            message = content | {"ts": self._new_ts(), "is_ephemeral": True}
        self._shown.append((sent, channel, message))
        return message

    def _respond(self, hook, body):
        if len(hook.bodies) >= RESPONSE_URL_USES:
            raise Malformed("used_url")
        if not body.get("delete_original"):
            check_message(body)
            self._show(body, hook.channel, public=body.get("response_type") == "in_channel")
        hook.bodies.append(body)

    def _auth_test(self, params):
        return {
            "url": "https://example.slack.com/",
            "team": "Example",
            "team_id": self.team,
            "user": self.users[self.bot_user]["name"],
            "user_id": self.bot_user,
            "bot_id": self.bot_id,
            "is_enterprise_install": False,
        }

    def _open_connection(self, params):
        if not self._setting("settings", "socket_mode_enabled"):
            raise Malformed("access_denied", "the manifest does not enable Socket Mode")
        return {"url": self._socket.url}

    def _post_message(self, params):
        target = params["channel"]
        channel = f"D{target}" if target in self.users else self._joined(target)
        check_message(params)
        self._check_newer_blocks(params.get("blocks") or [])
        post = dict(params)
        message = self._show(post, channel, public=True)
        post["ts"] = message["ts"]
        self._posts.append(post)
        return {"channel": channel, "ts": message["ts"], "message": message}

    def _check_newer_blocks(self, blocks):
        """A workspace may lack some blocks, and a picture cannot be shown straight after its upload."""
        for block in blocks:
            if block["type"] in self.lacking_blocks:
                self.block_refusals += 1
                raise Declined("invalid_blocks", f"unsupported type: {block['type']}")
            if block["type"] == "image":
                picture = self.pictures.get(block["slack_file"]["id"])
                if not picture:
                    raise Malformed("invalid_blocks", "invalid slack file")
                picture["tries"] += 1
                if picture["tries"] <= self.tries_until_picture_is_ready:
                    raise Declined("invalid_blocks", errors=["invalid slack file [json-pointer:/blocks/0/slack_file]"])

    def _update_message(self, params):
        """The post changes in place, so a test that holds it sees what people see."""
        check_message(params)
        if len(params.get("text", "").encode()) > 4000:
            raise Malformed("msg_too_long")
        for post, channel, message in self._shown:
            if (channel, message["ts"]) == (params["channel"], params["ts"]) and "is_ephemeral" not in message:
                post |= {"text": params.get("text", ""), "blocks": params.get("blocks") or []}
                message |= {"text": post["text"], "blocks": _with_ids(post["blocks"])}
                return {"channel": channel, "ts": message["ts"]}
        raise Declined("message_not_found")

    def _post_ephemeral(self, params):
        channel = self._joined(params["channel"])
        if params["user"] not in self.users:
            raise Declined("user_not_in_channel")
        check_message(params)
        thread = params.get("thread_ts")
        if thread and not any(message.get("thread_ts") == thread for message in self.history[channel]):
            return {"message_ts": self._new_ts()}  # Slack takes it, and shows it to nobody.
        self.ephemerals.append(params)
        return {"message_ts": self._show(params, channel, public=False)["ts"]}

    def _read_thread(self, params):
        """Oldest first. The parent heads every page, whatever the bounds."""
        channel = self._joined(params["channel"])
        ts = params["ts"]
        self._need(f"{CHANNEL_KINDS[channel[0]][1]}:history")
        parent = [message for message in self.history[channel] if message["ts"] == ts][-1:]
        replies = [m for m in self.history[channel] if m.get("thread_ts") == ts and m["ts"] != ts]
        if not parent and not replies:
            raise Declined("thread_not_found")
        if replies:
            parent = [message | {"thread_ts": ts, "reply_count": len(replies)} for message in parent]
        try:
            oldest = float(params.get("oldest") or 0)
            latest = float(params.get("latest") or math.inf)
            start = int(params.get("cursor") or 0)
            end = start + (int(params.get("limit") or 0) or 1000)
        except ValueError as error:
            raise Malformed("invalid_arguments", str(error)) from error
        edges = (oldest, latest) if params.get("inclusive") in (True, "1", "true") else ()
        replies = [m for m in replies if oldest < float(m["ts"]) < latest or float(m["ts"]) in edges]
        page = {"messages": _as_read(parent + replies[start:end], params), "has_more": end < len(replies)}
        return page | ({"response_metadata": {"next_cursor": str(end)}} if page["has_more"] else {})

    def _read_channel(self, params):
        """Newest first, without replies."""
        channel = self._joined(params["channel"])
        self._need(f"{CHANNEL_KINDS[channel[0]][1]}:history")
        found = [
            m for m in self.history[channel] if "thread_ts" not in m and float(m["ts"]) > float(params.get("oldest", 0))
        ]
        return {"messages": _as_read(found[::-1], params), "has_more": False}

    def _channel_info(self, params):
        channel = params["channel"]
        if channel[0] not in CHANNEL_KINDS:
            raise Declined("channel_not_found")
        self._need(f"{CHANNEL_KINDS[channel[0]][1]}:read")
        return {"channel": {"id": channel, "is_ext_shared": channel in self.shared}}

    def _open_direct(self, params):
        if params["users"] not in self.users:
            raise Declined("user_not_found")
        return {"channel": {"id": f"D{params['users']}"}}

    def _upload_url(self, params):
        name = f"F{next(self._serial)}"
        self._uploads[name] = {"id": name, "name": params["filename"], "size": int(params["length"])}
        return {"file_id": name, "upload_url": f"{self._url}/upload/{name}"}

    def _complete_upload(self, params):
        channel = params.get("channel_id") and self._joined(params["channel_id"])
        thread = params.get("thread_ts")
        files = [self._uploads.pop(file["id"]) | file for file in json.loads(params["files"])]
        if any(len(file.get("content", b"")) != file["size"] for file in files):
            raise Malformed("file_upload_size_mismatch")
        listed = [{name: file[name] for name in ("id", "name", "title")} for file in files]
        if not channel:  # It is shown nowhere until a block names it.
            self.pictures |= {file["id"]: file | {"tries": 0} for file in files}
            return {"files": listed}
        self._store(channel, thread, user=self.bot_user, text="", files=listed)
        self.files += [file | {"channel": channel, "thread_ts": thread} for file in files]
        return {"files": listed}

    def _publish_home(self, params):
        view = params["view"]
        if not self._setting("features", "app_home", "home_tab_enabled"):
            raise Malformed("not_enabled")
        if (
            found := ["not a home view"]
            if view.keys() != {"type", "blocks"}
            else block_kit.faults(view["blocks"], "modal")
        ):
            raise Malformed("invalid_arguments", *found)
        self.homes[params["user_id"]].append(view | {"blocks": _with_ids(view["blocks"])})
        return {"view": view}

    def _user_info(self, params):
        if params["user"] not in self.users:
            raise Declined("user_not_found")
        user = self.users[params["user"]]
        email = {"email": f"{user['name']}@example.com"} if self._use_scope("users:read.email") else {}
        return {"user": user | {"profile": user.get("profile", {}) | email}}

    def _list_groups(self, params):
        with_users = params.get("include_users") in (True, "1", "true")
        groups = [{"id": group} | ({"users": users} if with_users else {}) for group, users in self.groups.items()]
        return {"usergroups": groups}

    def _file_info(self, params):
        if not self._use_scope("files:read"):
            raise Declined("missing_scope")
        if params["file"] not in self.attachments:
            raise Declined("file_not_found")
        return {"file": self.attachments[params["file"]][0]}

    def _download(self, file_id, headers):
        """Without the token and the scope, Slack answers with its sign-in page."""
        if headers.get("Authorization") != f"Bearer {self.bot_token}" or not self._use_scope("files:read"):
            return 200, "<html>Sign in</html>", {"Content-Type": "text/html"}
        return 200, iter([self.attachments[file_id][1]]), {"Content-Type": "text/plain"}

    def _get_permalink(self, params):
        channel, ts = self._joined(params["channel"]), params["message_ts"]
        if not any(message["ts"] == ts for message in self.history[channel]):
            raise Declined("message_not_found")
        return {"permalink": f"https://example.slack.com/archives/{channel}/p{ts.replace('.', '')}"}

    def _validate_blocks(self, params):
        blocks = params["blocks"]
        errors = [{"pointer": "/", "message": fault} for fault in block_kit.faults(blocks)]
        errors += [
            {"pointer": f"/{index}/type", "message": f"unsupported type: {block['type']}"}
            for index, block in enumerate(blocks)
            if block["type"] in self.unknown_blocks
        ]
        if errors:
            raise Declined("invalid_blocks", errors=errors)
        return {}

    def _open_view(self, params):
        trigger = params["trigger_id"]
        if trigger not in self._triggers:
            raise Malformed("invalid_trigger_id")
        if self._triggers[trigger] is None:
            raise Malformed("exchanged_trigger_id")
        if time.monotonic() - self._triggers[trigger] > TRIGGER_SECONDS:
            raise Malformed("expired_trigger_id")
        check_view(params["view"])
        self._triggers[trigger] = None
        view = {"id": f"V{next(self._serial)}", "team_id": self.team, "private_metadata": ""}
        view |= (
            {"callback_id": "", "hash": self._new_ts()}
            | params["view"]
            | {"blocks": _with_ids(params["view"]["blocks"])}
        )
        self._views.append(view)
        return {"view": view}

    def _update_view(self, params):
        """Only a view that is open can be updated, and an ack's view opens when the ack arrives."""
        shown = self._open_views.pop(params["external_id"], None)
        if not shown:
            raise Declined("not_found")
        check_view(params["view"])
        view = {"id": shown["id"], "team_id": self.team, "private_metadata": "", "callback_id": ""} | params["view"]
        self._updated_views.append(view | {"blocks": _with_ids(view["blocks"]), "hash": self._new_ts()})
        return {"view": view}
