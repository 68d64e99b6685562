"""`askwell slack`: sign in, connect, and run until told to stop."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.web import SlackResponse

from bot.app.lifecycle import catch_stop_signals, run_exclusively
from bot.app.service import Service
from bot.conversation.dispatcher import Dispatcher
from bot.slack.auth import require_scopes, sign_in, verify_app_token
from bot.slack.listeners import register_listeners
from bot.slack.suggested_prompts import SuggestedPrompts
from bot.slack.transport import SlackTransport
from data.errors import AskwellError

log = logging.getLogger(__name__)

THREAD_SWITCH_SECONDS = 0.001
"""With Python's default, an ack would wait 5 ms for each busy worker, many times over."""


def serve(service: Service) -> None:
    """Answer in Slack until a stop signal arrives."""
    client, identity = sign_in(service.settings)
    app_token = verify_app_token(service.settings, client)
    require_scopes(identity)
    _silence_library_warnings()
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    with (
        run_exclusively(service, "slack"),
        run_app(service, client, identity) as (app, _),
        closing(SocketModeHandler(app, app_token)) as socket,
        catch_stop_signals() as stopping,
    ):
        socket.client.connect()
        if not socket.client.is_connected():
            raise AskwellError("Slack's WebSocket cannot be reached. Check the firewall and HTTPS_PROXY.")
        log.info("Connected to %s as @%s.", identity.get("team"), identity.get("user"))
        if not service.llm:
            log.warning("ANTHROPIC_API_KEY is not set, so no new SQL will be written.")
        stopping.wait()
        # An event that arrives as the socket closes cannot be acked. Slack sends it again, so that is not an error.
        socket.client.logger.setLevel(logging.CRITICAL)
        log.info("Answering what was accepted. Signal again to stop at once.")


@contextmanager
def run_app(service: Service, client: WebClient, identity: SlackResponse) -> Iterator[tuple[App, Dispatcher]]:
    """Yield the Bolt app and the dispatcher that its listeners call, with all running but the socket."""
    transport = SlackTransport(service, client, identity)
    dispatcher = Dispatcher(service, transport)
    app = App(client=client, token=client.token, process_before_response=True, request_verification_enabled=False)
    prompts = SuggestedPrompts(service, transport, transport.optional_calls)
    register_listeners(app, dispatcher, transport, prompts, identity["user_id"])
    with transport.user_groups.running(), transport.progress.running(), dispatcher.running(), closing(prompts):
        yield app, dispatcher


def _silence_library_warnings() -> None:
    warnings.filterwarnings("ignore", ".*assistant.threads.setStatus")  # It is only the fallback.
    logging.getLogger("slack_bolt.App").addFilter(lambda record: "`token` will be unused" not in record.getMessage())
