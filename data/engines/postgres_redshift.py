"""Recognize Amazon Redshift, which speaks PostgreSQL's protocol but has neither its SQL nor its catalog."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psycopg

from data.errors import SetupError

_HOST = re.compile(r"\.redshift(?:-serverless)?\.(?:[\w-]+\.vpce\.)?amazonaws\.com(?:\.cn)?\.?$", re.IGNORECASE)
_PORT = "5439"
_SERVER_VERSION = b"8.0.2"
"""The version of PostgreSQL that every Redshift server claims to be."""
_NOT_SUPPORTED = (
    "ASKWELL_WAREHOUSE points to Amazon Redshift, which is not supported: it accepts PostgreSQL's connections, but "
    "its SQL and its catalog differ. Set ASKWELL_WAREHOUSE to one of the warehouses in docs/warehouses.md."
)


def refuse_by_host(options: Mapping[str, Any]) -> None:
    """Raise `SetupError` if libpq's options name one of Redshift's hosts."""
    hosts = options.get("host") or ("" if "service" in options else os.environ.get("PGHOST", ""))
    if any(_HOST.search(host) for host in hosts.split(",")):
        raise SetupError(_NOT_SUPPORTED)


def refuse_by_greeting(connection: psycopg.Connection[Any]) -> None:
    """Close a new connection and raise `SetupError` if the server has announced itself as Redshift."""
    read_status = connection.pgconn.parameter_status  # As bytes, because psycopg may not know Redshift's encoding.
    if read_status(b"padb_version") or read_status(b"server_version") == _SERVER_VERSION:
        connection.close()
        raise SetupError(_NOT_SUPPORTED)


def refuse_by_version(connection: psycopg.Connection[Any]) -> None:
    """After a failed statement, raise `SetupError` if the server says it is Redshift. A proxy may hide its greeting."""
    with suppress(psycopg.Error):
        connection.rollback()
        if any("Redshift" in str(version) for (version,) in connection.execute("SELECT version()")):
            raise SetupError(_NOT_SUPPORTED)


def describe_port(options: Mapping[str, Any]) -> str:
    """Return a sentence to add to a failed connection's message if the port is Redshift's, or else an empty string."""
    is_redshift_port = str(options.get("port") or os.environ.get("PGPORT")) == _PORT
    return f". Port {_PORT} is usually Amazon Redshift, which is not supported" if is_redshift_port else ""
