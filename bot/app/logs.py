"""The servers' log: a JSON object a line, on standard error, with no secret in it."""

import json
import logging
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, unquote

from pydantic import SecretStr

from bot.app.settings import Settings

_SECRET_SHAPES = r"xox[a-z]-[\w-]+|xapp-[\w-]+|sk-ant-[\w-]+|(?<=ticket=)[\w-]+|https://hooks\.slack\S+"
_PASSWORD_IN_URL = re.compile(r"://[^:/]*:(.+)@")


class JsonLinesFormatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        values = [it.get_secret_value().strip() for _, it in settings if isinstance(it, SecretStr)]
        values += [policy.url for policy in settings.policies.values()]
        secrets = {part for value in values for part in _secrets_in(value) if part}
        self._secret = re.compile("|".join([*map(re.escape, sorted(secrets, key=len, reverse=True)), _SECRET_SHAPES]))

    def format(self, record: logging.LogRecord) -> str:
        texts = {"message": record.getMessage(), "error": record.exc_info and self.formatException(record.exc_info)}
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            **{name: self._secret.sub("[secret]", text) for name, text in texts.items() if text},
        }
        return json.dumps(line | getattr(record, "fields", {}))


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter(settings))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("bot").setLevel(logging.INFO)


def _secrets_in(value: str) -> list[str]:
    if "://" not in value:
        return [value]
    options = parse_qsl(value.partition("?")[2])
    typed = _PASSWORD_IN_URL.findall(value.partition("?")[0])
    return [*typed, *map(unquote, typed), *(it for name, it in options if re.search("pass|pwd|token|secret", name))]
