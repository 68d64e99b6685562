"""The HTTP side. Whoever reaches it reads the warehouse, so it answers only its own page on this machine."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from bot.app.service import Service
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.notices import explain
from bot.store.jobs import Job, make_ts
from bot.webchat.actions import ACTION, act
from bot.webchat.transport import CHANNEL, WebChatTransport
from data.errors import SetupError

HOST = "127.0.0.1"
MAX_BODY = 1_000_000
_PAGES = {
    "": ("index.html", "text/html"),
    "style.css": ("style.css", "text/css"),
    **{name: (name, "text/javascript") for name in ("chat.js", "blocks.js")},
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serve_chat(service: Service, user: str, port: int) -> Iterator[str]:
    """Yields the page's address."""
    service.identify_local_user("chat", user)
    room = WebChatTransport(service, user)
    desk = Dispatcher(service, room)
    try:
        server = ThreadingHTTPServer((HOST, port), partial(_Handler, room, desk))
    except OSError as error:
        raise SetupError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    with server, desk.running():
        desk.workers.accept(Job(CHANNEL, make_ts(), "", user, "click", "What can I ask?"))
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ThreadingHTTPServer

    def __init__(self, room: WebChatTransport, desk: Dispatcher, *arguments: Any) -> None:
        self._room, self._desk = room, desk
        with suppress(ConnectionError):  # A page that is closed leaves its wait for news behind.
            super().__init__(*arguments)

    def do_GET(self) -> None:
        name, _, argument = self.path.partition("?")[0][1:].partition("/")
        if not self._is_own(may_be_a_link=name == ""):
            self._refuse()
        elif name in _PAGES:
            self._send(files("bot.webchat").joinpath("page", _PAGES[name][0]).read_bytes(), _PAGES[name][1])
        elif name == "screen" and argument.isdecimal():
            self._send(json.dumps(self._room.screen(int(argument[:15]))).encode(), "application/json")
        elif name == "file" and (file := self._room.file(argument)):
            saving = {"Content-Disposition": f"inline; filename*=UTF-8''{quote(file.name)}"}
            self._send(file.content, "image/png" if file.name.endswith(".png") else "text/csv", headers=saving)
        else:
            self._send(b"There is no such page.", status=HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if not self._is_own() or self.headers.get_content_type() != "application/json":
            return self._refuse()
        try:
            if not 0 <= (size := int(self.headers["Content-Length"] or 0)) <= MAX_BODY:
                return self._send(b"That is too long to send.", status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            action = ACTION.validate_json(self.rfile.read(size))
        except ValueError:
            return self._send(b"That is not what the page sends. Reload it.", status=HTTPStatus.BAD_REQUEST)
        try:
            reply = act(action, self._room, self._desk)
        except Exception as error:
            return self._send(explain(error).encode(), status=HTTPStatus.INTERNAL_SERVER_ERROR)
        return self._send(json.dumps(reply).encode(), "application/json")

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _is_own(self, may_be_a_link: bool = False) -> bool:
        """The host keeps out a site whose name was pointed at loopback; the origin keeps out every other site."""
        host = self.headers["Host"]
        return (
            host in [f"{name}:{self.server.server_port}" for name in (HOST, "localhost")]
            and self.headers["Origin"] in (None, f"http://{host}")
            and (may_be_a_link or self.headers["Sec-Fetch-Site"] in (None, "same-origin", "none"))
        )

    def _refuse(self) -> None:
        text = f"askwell chat answers only its own page, at http://{HOST}:{self.server.server_port}/."
        self._send(text.encode(), status=HTTPStatus.FORBIDDEN)

    def _send(
        self, body: bytes, kind: str = "text/plain", status: int = HTTPStatus.OK, headers: dict[str, str] | None = None
    ) -> None:
        self.send_response(status)
        kind += "; charset=utf-8" if kind.startswith("text/") else ""
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
