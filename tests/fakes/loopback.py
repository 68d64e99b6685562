"""A threaded HTTP server on a free loopback port."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve_http(answer):
    """Yield the base URL. `answer(verb, path, headers, body)` returns (status, JSON or text, headers).

    A reply that is an iterator of bytes is sent piece by piece, and ends when the connection closes.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply, headers = answer(self.command, self.path, self.headers, body)
            if not isinstance(reply, Iterator):
                plain = isinstance(reply, str)
                data = (reply if plain else json.dumps(reply)).encode()
                kind = "text/plain" if plain else "application/json"
                headers = {"Content-Type": kind, "Content-Length": len(data)} | headers
                reply = [data]
            with suppress(ConnectionError):  # A client that timed out has hung up.
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for piece in reply:
                    self.wfile.write(piece)

        do_GET = do_POST

        def log_message(self, *args):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
