"""The chat's HTTP server. Whoever reaches it can read the warehouse, so it answers only its own page on loopback."""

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
from bot.conversation.notices import describe_error
from bot.conversation.transport import File
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Welcome
from bot.webchat.actions import handle_action, parse_action
from bot.webchat.transport import CHANNEL, WebChatTransport
from data.errors import SetupError

HOST = "127.0.0.1"
MAX_BODY_BYTES = 1_000_000
_SHUTDOWN_POLL_SECONDS = 0.1
_MAX_VERSION_DIGITS = 15
_SCRIPTS = ("blocks", "chart", "chat", "composer", "dom", "menu", "messages", "table")
_STATIC_FILES = {
    "": ("index.html", "text/html"),
    "style.css": ("style.css", "text/css"),
    **{f"{name}.js": (f"{name}.js", "text/javascript") for name in _SCRIPTS},
}
"""The file's name and content type, by its path."""
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serve_chat(service: Service, user: str, port: int) -> Iterator[str]:
    """Serve the chat in the background, and yield the page's address."""
    service.identify_local_user("chat", user)  # Fail at once if no policy allows the chat.
    transport = WebChatTransport(service, user)
    dispatcher = Dispatcher(service, transport)
    try:
        server = ThreadingHTTPServer((HOST, port), partial(_RequestHandler, transport, dispatcher))
    except OSError as error:
        raise SetupError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    with server, dispatcher.running():
        if transport.is_empty:
            dispatcher.workers.accept(Job(CHANNEL, make_ts(), None, user, Welcome()))
        threading.Thread(target=server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/"
        finally:
            server.shutdown()


class _RequestHandler(BaseHTTPRequestHandler):
    server: ThreadingHTTPServer

    def __init__(self, transport: WebChatTransport, dispatcher: Dispatcher, *arguments: Any) -> None:
        self._transport = transport
        self._dispatcher = dispatcher
        with suppress(ConnectionError):  # A page that is closed leaves its long poll behind.
            super().__init__(*arguments)

    def do_GET(self) -> None:
        path, _, _query = self.path.partition("?")
        route, _, argument = path[1:].partition("/")
        if not self._is_from_own_page(allow_links=route == ""):
            self._refuse()
        elif route in _STATIC_FILES:
            file_name, content_type = _STATIC_FILES[route]
            self._send(files("bot.webchat").joinpath("page", file_name).read_bytes(), content_type)
        elif route == "screen" and argument.isdecimal():
            self._send_json(self._transport.wait_for_screen(int(argument[:_MAX_VERSION_DIGITS])))
        elif route == "file" and (file := self._transport.get_file(argument)):
            self._send_file(file)
        else:
            self._send_error(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        if not self._is_from_own_page() or self.headers.get_content_type() != "application/json":
            self._refuse()
            return
        try:
            size = int(self.headers["Content-Length"] or 0)
            if not 0 <= size <= MAX_BODY_BYTES:
                self._send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That is too long to send.")
                return
            action = parse_action(self.rfile.read(size))
        except ValueError:
            self._send_error(HTTPStatus.BAD_REQUEST, "That is not what the page sends. Reload it.")
            return
        try:
            response = handle_action(action, self._transport, self._dispatcher)
        except Exception as error:
            self._send_error(HTTPStatus.INTERNAL_SERVER_ERROR, describe_error(error))
        else:
            self._send_json(response)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Keep requests out of the terminal."""

    def _is_from_own_page(self, *, allow_links: bool = False) -> bool:
        """Return whether the request comes from the chat's page or, with `allow_links`, from a link to it.

        The host keeps out a site whose name was pointed at loopback, and the origin keeps out every other site.
        """
        port = self.server.server_port
        host = self.headers["Host"]
        return (
            host in (f"{HOST}:{port}", f"localhost:{port}")
            and self.headers["Origin"] in (None, f"http://{host}")
            and (allow_links or self.headers["Sec-Fetch-Site"] in (None, "same-origin", "none"))
        )

    def _refuse(self) -> None:
        text = f"askwell chat answers only its own page, at http://{HOST}:{self.server.server_port}/."
        self._send_error(HTTPStatus.FORBIDDEN, text)

    def _send_error(self, status: HTTPStatus, text: str) -> None:
        self._send(text.encode(), "text/plain", status)

    def _send_json(self, data: object) -> None:
        self._send(json.dumps(data).encode(), "application/json")

    def _send_file(self, file: File) -> None:
        content_type = "image/png" if file.name.endswith(".png") else "text/csv"
        disposition = f"inline; filename*=UTF-8''{quote(file.name)}"
        self._send(file.content, content_type, extra_headers={"Content-Disposition": disposition})

    def _send(
        self,
        body: bytes,
        content_type: str,
        status: HTTPStatus = HTTPStatus.OK,
        extra_headers: dict[str, str] | None = None,
    ) -> None:
        if content_type.startswith("text/"):
            content_type += "; charset=utf-8"
        headers = {**_SECURITY_HEADERS, "Content-Type": content_type, "Content-Length": str(len(body))}
        self.send_response(status)
        for name, value in (headers | (extra_headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
