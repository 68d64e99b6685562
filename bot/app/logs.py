"""Writes the server log to standard error as JSON Lines, with secrets redacted."""

import json
import logging
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, unquote

from pydantic import SecretStr

from bot.app.settings import Settings

REDACTED = "[secret]"
_TOKEN_PATTERN = r"xox[a-z]-[\w-]+|xapp-[\w-]+|sk-ant-[\w-]+|(?<=ticket=)[\w-]+|https://hooks\.slack\S+"
"""Slack tokens, Anthropic keys, socket tickets and response URLs, whether or not they are in the settings."""
_PASSWORD_IN_URL = re.compile(r"://[^:/]*:(.+)@")
_SECRET_PARAMETER = re.compile("pass|pwd|token|secret")


class JsonLinesFormatter(logging.Formatter):
    """Formats a record as one JSON object, and redacts secrets from its message and traceback."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        # The longest comes first, so that a secret that contains another is redacted whole.
        secrets = sorted(_collect_secrets(settings), key=len, reverse=True)
        self._secret_pattern = re.compile("|".join([*map(re.escape, secrets), _TOKEN_PATTERN]))

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        if message := record.getMessage():
            line["message"] = self._secret_pattern.sub(REDACTED, message)
        if record.exc_info:
            line["error"] = self._secret_pattern.sub(REDACTED, self.formatException(record.exc_info))
        return json.dumps(line | getattr(record, "fields", {}))


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter(settings))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("bot").setLevel(logging.INFO)


def _collect_secrets(settings: Settings) -> set[str]:
    """Return the keys and tokens in the settings, and the passwords in their URLs."""
    values = [value.get_secret_value().strip() for _, value in settings if isinstance(value, SecretStr)]
    values += [policy.url for policy in settings.policies.values() if policy.url]
    secrets: set[str] = set()
    for value in values:
        secrets.update(_list_url_secrets(value) if "://" in value else [value])
    return {secret for secret in secrets if secret}


def _list_url_secrets(url: str) -> list[str]:
    """Return a URL's password, both as written and decoded, and the values of its secret parameters."""
    address, _, query = url.partition("?")
    passwords = _PASSWORD_IN_URL.findall(address)
    parameters = [value for name, value in parse_qsl(query) if _SECRET_PARAMETER.search(name)]
    return [*passwords, *map(unquote, passwords), *parameters]
