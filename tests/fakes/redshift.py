"""A loopback server that speaks just enough of PostgreSQL's protocol to be taken for Redshift."""

import socketserver
import struct
import threading
from contextlib import contextmanager

GREETING = {"server_version": "8.0.2", "padb_version": "1.0.51304", "client_encoding": "UNICODE"}
VERSION = b"PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2, Redshift 1.0.51304"
_TEXT_TYPE_OID = 25


@contextmanager
def serve(greeting=GREETING, version=VERSION):
    """Yield the URL of a server that announces `greeting`, answers `SELECT version()`, and knows no other SELECT."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.read_body()
            statuses = (_pack(b"S", f"{name}\0{value}\0".encode()) for name, value in greeting.items())
            self.wfile.write(_pack(b"R", bytes(4)) + b"".join(statuses) + _pack(b"Z", b"I"))
            sql = b""
            while (kind := self.rfile.read(1)) not in (b"", b"X"):
                body = self.read_body()
                if kind in b"QP":
                    sql = body
                if kind in b"QS":
                    self.wfile.write(_answer(sql, version) + _pack(b"Z", b"I"))

        def read_body(self):
            return self.rfile.read(int.from_bytes(self.rfile.read(4)) - 4)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"postgresql://me:hunter2@127.0.0.1:{server.server_address[1]}/dev?sslmode=disable&gssencmode=disable"
        finally:
            server.shutdown()


def _answer(sql, version):
    if b"version()" in sql:
        column = b"\0\1version\0" + struct.pack("!ihihih", 0, 0, _TEXT_TYPE_OID, -1, -1, 0)
        row = struct.pack("!hi", 1, len(version)) + version
        return _pack(b"T", column) + _pack(b"D", row) + _pack(b"C", b"SELECT 1\0")
    if b"SELECT" in sql:
        return _pack(b"E", b'SERROR\0C42601\0Msyntax error at or near "CAST"\0\0')
    return _pack(b"C", b"OK\0")


def _pack(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body
