"""Parse a server's URL the way SQLAlchemy does. No message repeats the URL, because it may contain a password."""

import re
from collections.abc import Collection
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
_SECRET_WORDS = ("password", "pwd", "token", "passcode", "secret", "credentials_base64")
"""An option is treated as a secret if its name contains one of these."""
_IDENTITY_OPTIONS = {"user", "host", "hostaddr", "port", "dbname", "service", "options", "role", "roles", "account"}


@dataclass(frozen=True)
class ServerUrl:
    """The decoded parts of `scheme://user:password@host:port/path?options`. A part that is left out is empty."""

    user: str
    password: str = field(repr=False)
    host: str
    port: int | None
    path: list[str]
    """The database or catalog, then the schema."""
    options: dict[str, str] = field(repr=False)
    """The values of a repeated option are joined by commas."""

    @classmethod
    def parse(cls, url: str) -> "ServerUrl":
        match = _URL.fullmatch(url.strip())
        if not match:
            raise SetupError(
                "ASKWELL_WAREHOUSE cannot be read. Write engine://user:password@host:port/database, "
                "and percent-encode any @, / or ? in the password."
            )
        parts = match.groupdict(default="")
        options: dict[str, str] = {}
        for name, value in parse_qsl(parts["query"]):
            options[name] = f"{options[name]},{value}" if name in options else value
        return cls(
            user=unquote(parts["user"]),
            password=unquote(parts["password"]),
            host=parts["ipv6"] or unquote(parts["host"]),
            port=int(parts["port"]) if parts["port"] else None,
            path=[unquote(segment) for segment in parts["path"].split("/") if segment],
            options=options,
        )

    @property
    def schema(self) -> str | None:
        """The schema that follows the database in the path, if there is one."""
        return self.path[1] if len(self.path) > 1 else None

    @property
    def identity(self) -> list[object]:
        """The parts that decide which rows can be seen. Changing the password does not change them."""
        options = sorted((name, value) for name, value in self.options.items() if name in _IDENTITY_OPTIONS)
        return [self.user, self.host.lower(), self.port, self.path, options]

    def require_known_options(self, engine_title: str, known: Collection[str]) -> None:
        """Raise `SetupError` for an option that the engine does not take."""
        if unknown := sorted(self.options.keys() - set(known)):
            raise SetupError(
                f"ASKWELL_WAREHOUSE has the unknown option `{unknown[0]}`. {engine_title} takes {', '.join(known)}."
            )

    def get_flag(self, name: str) -> bool:
        """Return an option that is true or false. Raises `SetupError` for any other value."""
        text = self.options[name].lower()
        if text not in ("true", "false", "1", "0"):
            raise SetupError(f"In ASKWELL_WAREHOUSE, write `{name}` as true or false.")
        return text in ("true", "1")

    def redact_secrets(self, text: str) -> str:
        """Replace the password and any secret option's value in `text` by asterisks."""
        secrets = [self.password]
        secrets += [value for name, value in self.options.items() if any(word in name for word in _SECRET_WORDS)]
        for secret in sorted(secrets, key=len, reverse=True):  # One secret may contain another.
            if secret:
                text = text.replace(secret, "***")
        return text
