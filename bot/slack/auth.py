"""The two tokens, checked with Slack."""

from collections.abc import Callable

from pydantic import SecretStr
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import builtin_handlers as retries
from slack_sdk.web import SlackResponse

from bot.app.settings import Settings
from data.errors import AskwellError, SetupError

SCOPES = frozenset(
    {"app_mentions:read", "chat:write", "commands", "im:write", "usergroups:read", "users:read", "users:read.email"}
    | {"channels:history", "groups:history", "im:history", "mpim:history", "channels:read", "groups:read", "mpim:read"}
    | {"files:write"}
)
"""Those of manifest.yml."""
_WHERE = {
    "SLACK_BOT_TOKEN": "Copy the xoxb- token from the Slack app's OAuth & Permissions page.",
    "SLACK_APP_TOKEN": "Create an xapp- token with connections:write on the Slack app's Basic Information page.",
}


def sign_in(settings: Settings) -> tuple[WebClient, SlackResponse]:
    """The bot's client, and what Slack says of the bot."""
    patient = [
        retries.ConnectionErrorRetryHandler(max_retry_count=3),
        retries.RateLimitErrorRetryHandler(max_retry_count=5),
        retries.ServerErrorRetryHandler(max_retry_count=3),
    ]
    token = _token("SLACK_BOT_TOKEN", settings.slack_bot_token)
    client = WebClient(token, base_url=settings.slack_api_url, retry_handlers=patient)
    return client, _checked("SLACK_BOT_TOKEN", client.auth_test)


def verify_app_token(settings: Settings, client: WebClient) -> str:
    token = _token("SLACK_APP_TOKEN", settings.slack_app_token)
    _checked("SLACK_APP_TOKEN", lambda: client.apps_connections_open(app_token=token))
    return token


def require_scopes(identity: SlackResponse) -> None:
    listed = next((value for name, value in identity.headers.items() if name.lower() == "x-oauth-scopes"), None)
    if missing := listed is not None and sorted(SCOPES - {scope.strip() for scope in listed.split(",")}):
        raise SetupError(f"The Slack app lacks {', '.join(missing)}. Paste manifest.yml into it, and install it again.")


def _token(name: str, secret: SecretStr | None) -> str:
    token = secret.get_secret_value().strip() if secret else ""
    if not token or not token.isascii() or not token.isprintable():
        raise SetupError(f"{name} is {'no Slack token' if token else 'not set'}. {_WHERE[name]}")
    return token


def _checked(name: str, call: Callable[[], SlackResponse]) -> SlackResponse:
    try:
        return call()
    except SlackApiError as error:
        raise SetupError(f"Slack refused {name} ({str(error.response.get('error'))[:80]}). {_WHERE[name]}") from error
    except (OSError, ValueError) as error:
        raise AskwellError("Slack cannot be reached. Check the network and ASKWELL_SLACK_API_URL.") from error
