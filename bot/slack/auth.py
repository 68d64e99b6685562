"""Checks the bot token, the app token and the app's scopes with Slack."""

from collections.abc import Callable

from pydantic import SecretStr
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import builtin_handlers as retries
from slack_sdk.web import SlackResponse

from bot.app.settings import Settings
from data.errors import AskwellError, SetupError

REQUIRED_SCOPES = frozenset(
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
OPTIONAL_SCOPES = {
    "assistant:write": (
        "it is not declared as an agent (agent_view and the agent_session_stopped event in the manifest), and has no "
        "session titles, list of steps, suggested prompts or native Stop button"
    ),
    "files:read": "it cannot read a SQL snippet that is attached to a message",
}
"""What an app that was installed from an older manifest does without."""
SCOPES = REQUIRED_SCOPES.union(OPTIONAL_SCOPES)
"""The same as in manifest.yml."""
UPDATE_ADVICE = "Paste manifest.yml into it, and install it again."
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
    """Raise `SetupError` if the app lacks a scope that it cannot work without."""
    if missing := sorted(find_missing_scopes(identity) & REQUIRED_SCOPES):
        raise SetupError(f"The Slack app lacks {', '.join(missing)}. {UPDATE_ADVICE}")


def find_missing_scopes(identity: SlackResponse) -> frozenset[str]:
    """Return the scopes of manifest.yml that the app lacks, or none if Slack does not list its scopes."""
    header = read_header(identity, "x-oauth-scopes")
    return frozenset() if header is None else SCOPES - {scope.strip() for scope in header.split(",")}


def read_header(response: SlackResponse, name: str) -> str | None:
    return next((str(value) for key, value in response.headers.items() if key.lower() == name), None)


def read_error_code(error: SlackApiError) -> str:
    data = error.response.data
    return str(data.get("error", ""))[:MAX_ERROR_CODE_LENGTH] if isinstance(data, dict) else ""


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
        raise SetupError(f"Slack refused {name} ({read_error_code(error)}). {_TOKEN_ADVICE[name]}") from error
    except (OSError, ValueError) as error:
        raise AskwellError("Slack cannot be reached. Check the network and ASKWELL_SLACK_API_URL.") from error
