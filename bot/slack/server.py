"""`askwell slack`: sign in, connect, and run until told to stop."""

import logging
import sys
import warnings
from contextlib import closing

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.web import SlackResponse

from bot.app.lifecycle import catch_stop_signals, run_exclusively
from bot.app.service import Service
from bot.conversation.dispatcher import Dispatcher
from bot.slack import listeners
from bot.slack.auth import require_scopes, sign_in, verify_app_token
from bot.slack.transport import SlackTransport
from data.errors import AskwellError

log = logging.getLogger(__name__)


def serve(service: Service) -> None:
    client, identity = sign_in(service.settings)
    token = verify_app_token(service.settings, client)
    require_scopes(identity)
    warnings.filterwarnings("ignore", ".*assistant.threads.setStatus")
    logging.getLogger("slack_bolt.App").addFilter(lambda record: "`token` will be unused" not in record.getMessage())
    sys.setswitchinterval(0.001)  # An ack would otherwise wait 5 ms for each busy worker, many times over.
    app, desk = create_app(service, client, identity)
    with (
        run_exclusively(service, "slack"),
        desk.running(),
        closing(SocketModeHandler(app, token)) as socket,
        catch_stop_signals() as stopping,
    ):
        socket.client.connect()
        if not socket.client.is_connected():
            raise AskwellError("Slack's WebSocket cannot be reached. Check the firewall and HTTPS_PROXY.")
        log.info("Connected to %s as @%s.", identity.get("team"), identity.get("user"))
        if not service.llm:
            log.warning("ANTHROPIC_API_KEY is not set, so no new SQL will be written.")
        stopping.wait()
        # An event that arrives as the socket closes cannot be acked. Slack sends it again, so that is no fault.
        socket.client.logger.setLevel(logging.CRITICAL)
        log.info("Answering what was accepted. Signal again to stop at once.")


def create_app(service: Service, client: WebClient, identity: SlackResponse) -> tuple[App, Dispatcher]:
    transport = SlackTransport(service, client, identity)
    desk = Dispatcher(service, transport)
    app = App(client=client, token=client.token, process_before_response=True, request_verification_enabled=False)
    listeners.register(app, desk, transport, identity["user_id"])
    return app, desk
