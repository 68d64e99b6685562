"""Turn a Snowflake URL into the connector's arguments."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from data.engines.base_server import APPLICATION_NAME, CONNECT_SECONDS
from data.engines.url import ServerUrl
from data.errors import SetupError

PUBLIC_SCHEMA = "PUBLIC"

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def _parse_boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError("true or false")
    return _BOOLEANS[text.lower()]


def _parse_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _parse_path(text: str) -> str:
    try:
        return str(Path(text).expanduser())
    except RuntimeError:  # It begins with the name of an unknown user.
        raise ValueError("a file's path") from None


_OPTION_PARSERS: dict[str, Callable[[str], object]] = {
    "warehouse": str,
    "role": str,
    "account": str,
    "protocol": str,
    "authenticator": str,
    "private_key_file": _parse_path,
    "private_key_file_pwd": str,
    "token": str,
    "token_file_path": _parse_path,
    "oauth_client_id": str,
    "oauth_client_secret": str,
    "oauth_token_request_url": str,
    "oauth_scope": str,
    "oauth_credentials_in_body": _parse_boolean,
    "workload_identity_provider": str.upper,
    "workload_identity_entra_resource": str,
    "workload_identity_impersonation_path": _parse_list,
    "workload_identity_aws_use_outbound_token": _parse_boolean,
    "workload_identity_host": str,
}
_IMPLIED_AUTHENTICATORS = {
    "private_key_file": "SNOWFLAKE_JWT",
    "workload_identity_provider": "WORKLOAD_IDENTITY",
    "oauth_client_secret": "OAUTH_CLIENT_CREDENTIALS",
}
_TOKEN_OPTIONS = ("token", "token_file_path")
_NEEDS_WITHOUT_USER: dict[str, list[tuple[str, ...]]] = {
    "OAUTH": [_TOKEN_OPTIONS],
    "PROGRAMMATIC_ACCESS_TOKEN": [_TOKEN_OPTIONS],
    "OAUTH_CLIENT_CREDENTIALS": [("oauth_client_id",), ("oauth_client_secret",)],
    "WORKLOAD_IDENTITY": [("workload_identity_provider",)],
}
"""The ways to sign in that need no user name. Each needs one option from each of its groups."""
_SESSION_PARAMETERS = {
    "QUERY_TAG": APPLICATION_NAME,
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "MULTI_STATEMENT_COUNT": 1,
    "ABORT_DETACHED_QUERY": True,
    "CLIENT_TELEMETRY_ENABLED": False,
    "CLIENT_RESULT_CHUNK_SIZE": 48,
}
"""WEEK_START and WEEK_OF_YEAR_POLICY are left as the account has them, because its views and queries rely on them."""
_HOST_SUFFIXES = (".snowflakecomputing.com", ".snowflakecomputing.cn")
_HTTPS_PORT = 443
_NETWORK_TIMEOUT_SECONDS = 60


def build_connect_options(url: ServerUrl, zone: ZoneInfo) -> dict[str, Any]:
    """Convert a URL to arguments for the connector. Raises `SetupError` for a part that is missing or wrong."""
    if not (url.host and len(url.path) in (1, 2)):
        raise SetupError(
            "Write ASKWELL_WAREHOUSE as snowflake://user@account/database/schema"
            "?warehouse=…&role=…&private_key_file=…. The schema is optional."
        )
    url.require_known_options("Snowflake", _OPTION_PARSERS)
    options: dict[str, Any] = {"account": url.host, "user": url.user, "password": url.password or None}
    if url.port or url.host.endswith(_HOST_SUFFIXES):  # The URL gives a host name, and not just an account.
        options |= {"account": url.host.partition(".")[0], "host": url.host, "port": url.port or _HTTPS_PORT}
    options |= {name: _parse_option(name, text) for name, text in url.options.items()}
    for name, authenticator in _IMPLIED_AUTHENTICATORS.items():
        if name in options:
            options.setdefault("authenticator", authenticator)
    _check_sign_in(options)
    return {
        **options,
        "database": url.path[0],
        "schema": url.schema or PUBLIC_SCHEMA,
        "application": APPLICATION_NAME,
        "session_parameters": _SESSION_PARAMETERS | {"TIMEZONE": zone.key},
        "paramstyle": "pyformat",
        "login_timeout": CONNECT_SECONDS,
        "network_timeout": _NETWORK_TIMEOUT_SECONDS,
        "client_prefetch_threads": 1,
        "platform_detection_timeout_seconds": 0.0,  # Otherwise it calls the metadata addresses of three clouds.
        "log_imported_packages_in_telemetry": False,
    }


def load_token(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with what the token file holds now in place of its path. Raises `SetupError`.

    The connector could read the file itself, but it would send a final line break as part of the token.
    """
    others = dict(options)
    path = others.pop("token_file_path", None)
    if not path:
        return others
    try:
        words = Path(path).read_text("utf-8-sig").split()
    except OSError as error:
        raise SetupError(
            f"The Snowflake token file cannot be read: {error.strerror}. Check token_file_path in ASKWELL_WAREHOUSE."
        ) from None
    except ValueError:
        words = []
    if len(words) != 1 or not (words[0].isascii() and words[0].isprintable()):
        raise SetupError(f"{path} does not hold a Snowflake token. Save only the token in it, as UTF-8.")
    return others | {"token": words[0]}


def _parse_option(name: str, text: str) -> object:
    try:
        return _OPTION_PARSERS[name](text)
    except ValueError as expected:
        raise SetupError(f"ASKWELL_WAREHOUSE has a wrong value for `{name}`. Write {expected}.") from None


def _check_sign_in(options: dict[str, Any]) -> None:
    """Raise `SetupError` if the options lack something that their way to sign in needs."""
    authenticator = options.get("authenticator", "").upper()
    if not authenticator and not options["password"] and options.keys() & _TOKEN_OPTIONS:
        raise SetupError(
            "ASKWELL_WAREHOUSE has a token, but does not say of which kind. "
            "Add authenticator=programmatic_access_token or authenticator=oauth."
        )
    if not options["user"] and authenticator not in _NEEDS_WITHOUT_USER:
        raise SetupError(
            "ASKWELL_WAREHOUSE names no user. Write snowflake://user@account/database, "
            f"or set `authenticator` to one that needs none: {', '.join(_NEEDS_WITHOUT_USER).lower()}."
        )
    for group in _NEEDS_WITHOUT_USER.get(authenticator, []):
        if not options.keys() & group:
            raise SetupError(
                f"ASKWELL_WAREHOUSE lacks an option that {authenticator.lower()} needs. Add {' or '.join(group)}."
            )
