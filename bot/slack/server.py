"""`askwell slack`: sign in, connect, and run until told to stop."""

import logging
import signal
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack

from filelock import FileLock, Timeout
from pydantic import SecretStr
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import builtin_handlers as retries
from slack_sdk.web import SlackResponse

from bot.conversation import Conversation
from bot.learning import Learning
from bot.nightly import start_nightly
from bot.service import Service
from bot.slack import commands, events
from bot.slack.buttons import Buttons
from bot.slack.forms import Forms
from bot.slack.outbox import Outbox
from bot.slack.people import People
from bot.slack.responder import Responder
from bot.slack.workers import Workers
from data.errors import AskwellError, SetupError
from kg.team.inbox import Inbox

log = logging.getLogger(__name__)

QUICK_SECONDS = 2
"""For calls that are made before an ack, or are not worth a wait. Slack allows an ack 3 s."""
_WHERE = {
    "SLACK_BOT_TOKEN": "Copy the xoxb- token from the Slack app's OAuth & Permissions page.",
    "SLACK_APP_TOKEN": "Create an xapp- token with connections:write on the Slack app's Basic Information page.",
}


def serve(service: Service) -> None:
    settings = service.settings
    bot_token = _token("SLACK_BOT_TOKEN", settings.slack_bot_token)
    app_token = _token("SLACK_APP_TOKEN", settings.slack_app_token)
    client = web_client(bot_token, settings.slack_api_url)
    identity = _sign_in("SLACK_BOT_TOKEN", client.auth_test)
    _sign_in("SLACK_APP_TOKEN", lambda: client.apps_connections_open(app_token=app_token))
    warnings.filterwarnings("ignore", ".*assistant.threads.setStatus")
    stopping = threading.Event()

    with ExitStack() as running:
        try:
            running.enter_context(FileLock(service.home.folder / "slack.lock", timeout=0))
        except Timeout as error:
            raise SetupError("Another `askwell slack` uses this ASKWELL_HOME. Stop that one first.") from error
        service.view()  # Builds the graph if there is none, so that no asker waits for it.
        app, workers = assemble(service, client, identity, running.enter_context(ThreadPoolExecutor(4)))
        workers.start()
        running.callback(workers.stop)
        running.callback(start_nightly(service).shutdown, wait=False)
        socket = SocketModeHandler(app, app_token)
        running.callback(socket.close)
        for number in (signal.SIGINT, signal.SIGTERM):
            running.callback(signal.signal, number, signal.signal(number, lambda *_: stopping.set()))
        socket.client.connect()
        if not socket.client.is_connected():
            raise AskwellError("Slack's WebSocket cannot be reached. Check the firewall and HTTPS_PROXY.")
        log.info("Connected to %s as @%s.", identity.get("team"), identity.get("user"))
        if not settings.anthropic_api_key:
            log.warning("ANTHROPIC_API_KEY is not set, so no new SQL will be written.")
        stopping.wait()
        # An event that arrives as the socket closes cannot be acked. Slack sends it again, so that is no fault.
        socket.client.logger.setLevel(logging.CRITICAL)
        log.info("Finishing the answers under way. Signal again to stop at once.")


def web_client(token: str, url: str) -> WebClient:
    patient = [
        retries.ConnectionErrorRetryHandler(max_retry_count=3),
        retries.RateLimitErrorRetryHandler(max_retry_count=5),
        retries.ServerErrorRetryHandler(max_retry_count=3),
    ]
    return WebClient(token, base_url=url, retry_handlers=patient)


def assemble(service: Service, client: WebClient, identity: SlackResponse, chores: Executor) -> tuple[App, Workers]:
    bot_user, inbox, conversation = identity["user_id"], Inbox(service.home.team), Conversation(service)
    quick = WebClient(client.token, base_url=client.base_url, timeout=QUICK_SECONDS, retry_handlers=[])
    people, outbox = (
        People(quick, identity["team_id"], identity.get("enterprise_id"), service.settings),
        Outbox(client),
    )
    responder = Responder(conversation, people, outbox, quick, client, bot_user)
    workers = Workers(inbox, responder, service.settings.workers)
    # Listeners run before the ack, so that a request is on disk by the time Slack is told it arrived.
    app = App(client=client, token=client.token, process_before_response=True, request_verification_enabled=False)
    events.register(app, workers, inbox, bot_user)
    commands.register(app, workers, conversation, people, quick)
    learning = Learning(service)
    Forms(workers, conversation, learning, people, outbox, chores).register(app)
    Buttons(workers, conversation, learning, people, outbox, quick, chores).register(app)
    return app, workers


def _token(name: str, secret: SecretStr | None) -> str:
    token = secret.get_secret_value().strip() if secret else ""
    if not token or not token.isascii() or not token.isprintable():
        raise SetupError(f"{name} is {'no Slack token' if token else 'not set'}. {_WHERE[name]}")
    return token


def _sign_in(name: str, call: Callable[[], SlackResponse]) -> SlackResponse:
    try:
        return call()
    except SlackApiError as error:
        raise SetupError(f"Slack refused {name} ({str(error.response.get('error'))[:80]}). {_WHERE[name]}") from error
    except (OSError, ValueError) as error:
        raise AskwellError("Slack cannot be reached. Check the network and ASKWELL_SLACK_API_URL.") from error
