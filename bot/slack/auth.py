"""Checks the bot token, the app token and the app's scopes with Slack."""

from collections.abc import Callable

from pydantic import SecretStr
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import builtin_handlers as retries
from slack_sdk.web import SlackResponse

from bot.app.settings import Settings
from data.errors import AskwellError, SetupError

SCOPES = frozenset(
    {
        "app_mentions:read",
        "channels:history",
        "channels:read",
        "chat:write",
        "commands",
        "files:write",
        "groups:history",
        "groups:read",
        "im:history",
        "im:write",
        "mpim:history",
        "mpim:read",
        "usergroups:read",
        "users:read",
        "users:read.email",
    }
)
"""The same as in manifest.yml."""
MAX_ERROR_CODE_LENGTH = 80
_TOKEN_ADVICE = {
    "SLACK_BOT_TOKEN": "Copy the xoxb- token from the Slack app's OAuth & Permissions page.",
    "SLACK_APP_TOKEN": "Create an xapp- token with connections:write on the Slack app's Basic Information page.",
}


def sign_in(settings: Settings) -> tuple[WebClient, SlackResponse]:
    """Return the bot's client, and its identity as `auth.test` reports it."""
    retry_handlers = [
        retries.ConnectionErrorRetryHandler(max_retry_count=3),
        retries.RateLimitErrorRetryHandler(max_retry_count=5),
        retries.ServerErrorRetryHandler(max_retry_count=3),
    ]
    token = _read_token("SLACK_BOT_TOKEN", settings.slack_bot_token)
    client = WebClient(token, base_url=settings.slack_api_url, retry_handlers=retry_handlers)
    return client, _try_token("SLACK_BOT_TOKEN", client.auth_test)


def verify_app_token(settings: Settings, client: WebClient) -> str:
    """Return the Socket Mode token, once Slack has accepted it."""
    token = _read_token("SLACK_APP_TOKEN", settings.slack_app_token)
    _try_token("SLACK_APP_TOKEN", lambda: client.apps_connections_open(app_token=token))
    return token


def require_scopes(identity: SlackResponse) -> None:
    """Raise `SetupError` if Slack lists the app's scopes and one is missing."""
    header = next((value for name, value in identity.headers.items() if name.lower() == "x-oauth-scopes"), None)
    if header is None:
        return
    missing = sorted(SCOPES - {scope.strip() for scope in header.split(",")})
    if missing:
        raise SetupError(f"The Slack app lacks {', '.join(missing)}. Paste manifest.yml into it, and install it again.")


def _read_token(name: str, secret: SecretStr | None) -> str:
    token = secret.get_secret_value().strip() if secret else None
    if not token:
        raise SetupError(f"{name} is not set. {_TOKEN_ADVICE[name]}")
    if not token.isascii() or not token.isprintable():
        raise SetupError(f"{name} is not a Slack token. {_TOKEN_ADVICE[name]}")
    return token


def _try_token(name: str, call: Callable[[], SlackResponse]) -> SlackResponse:
    """Make a call that uses a token, and turn a failure into advice for the operator."""
    try:
        return call()
    except SlackApiError as error:
        code = str(error.response.get("error"))[:MAX_ERROR_CODE_LENGTH]
        raise SetupError(f"Slack refused {name} ({code}). {_TOKEN_ADVICE[name]}") from error
    except (OSError, ValueError) as error:
        raise AskwellError("Slack cannot be reached. Check the network and ASKWELL_SLACK_API_URL.") from error
