"""One recorded request, from its asker and thread to the reply in Slack."""

import logging
from dataclasses import dataclass

from slack_sdk import WebClient

from bot.blocks.kit import Message
from bot.conversation import UNEXPECTED, Conversation, notice
from bot.slack.display import ThreadDisplay
from bot.slack.history import earlier_messages
from bot.slack.outbox import Outbox
from bot.slack.people import NotAllowed, People
from kg.team.inbox import Request

log = logging.getLogger(__name__)

SHARED = "People outside this workspace can read this channel, so I do not answer here. Send me a direct message."


@dataclass(frozen=True)
class Responder:
    conversation: Conversation
    people: People
    outbox: Outbox
    glances: WebClient
    """For statuses, which are not worth a retry."""
    client: WebClient
    bot_user: str

    def __call__(self, request: Request) -> bool:
        try:
            messages = self._reply(request)
        except NotAllowed as error:
            messages = [] if request.kind == "overheard" else [notice(str(error))]
        except Exception:
            log.exception("A request failed")
            messages = [] if request.kind == "overheard" else [notice(UNEXPECTED)]
        if request.response_url:
            self.outbox.respond(request.response_url, messages)
        else:
            self.outbox.post(request.channel, request.thread, messages)
        return bool(messages)

    def _reply(self, request: Request) -> list[Message]:
        if request.kind == "shared":
            raise NotAllowed(SHARED)
        person = self.people.member(request.user)
        earlier = earlier_messages(request, self.conversation.turns, self.client, self.bot_user)
        return self.conversation.reply(request, person, earlier, ThreadDisplay(self.glances, request))
