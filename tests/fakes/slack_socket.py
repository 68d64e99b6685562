"""Slack's end of Socket Mode: envelopes go out over a WebSocket and acks come back."""

import json
import logging
import queue
import threading
import time
from contextlib import suppress
from uuid import uuid4

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

ACK_SECONDS = 3

# The SDK drops its socket without a closing handshake, which websockets logs as an error.
_QUIET = logging.Logger(__name__, logging.CRITICAL)


class SocketMode:
    def __init__(self, refused):
        self._refused = refused
        self._sockets = []
        self._acks = {}
        self.ack_seconds = []
        self._connected = threading.Condition()

    def __enter__(self):
        # The SDK cannot close a socket until its blocking read returns; frequent pings keep that short.
        self._server = serve(
            self._handle,
            "127.0.0.1",
            0,
            ping_interval=0.05,
            ping_timeout=600,  # Without one, a slow pong sets off a flood of pings, which overflows the SDK's parser.
            close_timeout=0.1,
            logger=_QUIET,
        )
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/link/?app_id=A1"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()

    def _handle(self, socket):
        with suppress(ConnectionClosed):
            socket.send(json.dumps({"type": "hello", "num_connections": len(self._sockets) + 1}))
            socket.ping(ack_on_close=True).wait()  # The pong shows that the client is reading.
            with self._connected:
                self._sockets.append(socket)
                self._connected.notify_all()
            try:
                for frame in socket:
                    ack = json.loads(frame)
                    inbox, sent = self._acks.pop(ack.get("envelope_id"), (None, 0))
                    if inbox:
                        self.ack_seconds.append(time.monotonic() - sent)
                        inbox.put(ack.get("payload"))
            finally:
                with self._connected:
                    self._sockets.remove(socket)

    def wait_connected(self, timeout, other_than=None):
        """The newest open socket."""
        with self._connected:
            if not self._connected.wait_for(lambda: set(self._sockets) - {other_than}, timeout):
                raise AssertionError(f"no Socket Mode connection within {timeout} s; {self._refused=}")
            return self._sockets[-1]

    def is_connected(self):
        return bool(self._sockets)

    def refresh(self):
        old = self.wait_connected(0)
        old.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        self.wait_connected(30, other_than=old)

    def send(self, kind, payload, **fields):
        """Send an envelope. Return a function that waits for its ack and gives the ack's payload."""
        socket = self.wait_connected(0)
        envelope_id = str(uuid4())
        inbox = queue.SimpleQueue()
        self._acks[envelope_id] = inbox, time.monotonic()
        envelope = {"type": kind, "envelope_id": envelope_id, "payload": payload, **fields}
        socket.send(json.dumps(envelope | {"accepts_response_payload": kind != "events_api"}))
        deadline = time.monotonic() + ACK_SECONDS

        def wait(excuse_hangup=False, missing=None):
            try:
                return inbox.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                if not excuse_hangup or socket in self._sockets:
                    what = payload.get("command") or payload.get("event", payload)["type"]
                    self._refused.append(f"{kind} {what}: not acked within {ACK_SECONDS} s")
                return missing

        return wait

    def send_unattended(self, kind, payload, **fields):
        """Send an envelope if a client is there, and watch for its ack in the background."""
        with suppress(AssertionError, ConnectionClosed):
            wait = self.send(kind, payload, **fields)
            threading.Thread(target=wait, kwargs={"excuse_hangup": True}, daemon=True).start()
