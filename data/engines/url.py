"""A server's URL, taken apart as SQLAlchemy does it. No message repeats it, as it may hold a password."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from data.errors import SetupError

_URL = re.compile(
    r"""[\w+]+://
    (?:(?P<user>[^:/?]*)(?::(?P<password>[^@]*(?:@[^@/?]*)*))?@)?
    (?:\[(?P<ipv6>[^/?\]]+)\]|(?P<host>[^/:?@]*))(?::(?P<port>\d{1,5}))?
    (?:/(?P<path>[^?@]*))?(?:\?(?P<query>\w[\w.]*=.*)?)?""",
    re.VERBOSE,
)
_SECRET_MARKS = ("password", "pwd", "token", "passcode", "secret")
_IDENTIFYING = {"user", "host", "hostaddr", "port", "dbname", "service", "options", "role", "roles", "account"}


@dataclass(frozen=True)
class ServerUrl:
    user: str
    password: str = field(repr=False)
    host: str
    port: int | None
    path: list[str]
    options: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "ServerUrl":
        if not (parts := _URL.fullmatch(url.strip())):
            raise SetupError(
                "ASKWELL_WAREHOUSE cannot be read. Write engine://user:password@host:port/database, "
                "and percent-encode any @, / or ? in the password."
            )
        user, password, host = (unquote(parts[name] or "") for name in ("user", "password", "host"))
        path = [unquote(part) for part in (parts["path"] or "").split("/") if part]
        options: dict[str, str] = {}
        for name, value in parse_qsl(parts["query"] or ""):
            options[name] = f"{options[name]},{value}" if name in options else value
        return cls(user, password, parts["ipv6"] or host, int(parts["port"]) if parts["port"] else None, path, options)

    def identity(self) -> list[object]:
        """What decides which rows can be seen. A new password leaves it as it is."""
        options = sorted(option for option in self.options.items() if option[0] in _IDENTIFYING)
        return [self.user, self.host.lower(), self.port, self.path, options]

    def without_secrets(self, text: str) -> str:
        secrets = [value for name, value in self.options.items() if any(mark in name for mark in _SECRET_MARKS)]
        for secret in sorted(filter(None, [self.password, *secrets]), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text
