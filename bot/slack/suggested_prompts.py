"""Offers each person questions that they can ask, above the message box of their DM with the bot."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

from agents.results.formatting import clip
from agents.subtasks.starter_questions import suggest_starter_questions
from bot.app.service import Service
from bot.conversation.transport import Transport
from bot.slack.optional_calls import OptionalCalls
from data.errors import AskwellError

log = logging.getLogger(__name__)

MAX_PROMPTS = 4
RENEW_SECONDS = 60
_MAX_TITLE = 75
_METHOD = "assistant.threads.setSuggestedPrompts"


class SuggestedPrompts:
    """Sets the prompts in the background, from what the person's policy lets them see."""

    def __init__(self, service: Service, transport: Transport, calls: OptionalCalls) -> None:
        self._service = service
        self._transport = transport
        self._calls = calls
        self._background = ThreadPoolExecutor(1)
        self._renew_at: dict[str, float] = {}

    def offer(self, user: str, channel: str) -> None:
        now = time.monotonic()
        if not self._calls.is_refused(_METHOD) and now >= self._renew_at.get(user, 0):
            self._renew_at[user] = now + RENEW_SECONDS
            self._background.submit(self._set_prompts, user, channel)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _set_prompts(self, user: str, channel: str) -> None:
        try:
            view = self._service.open_view(self._transport.identify(user, channel, is_public=False))
            questions = suggest_starter_questions(view, self._service.calendar(), MAX_PROMPTS)
        except AskwellError:  # The welcome message says what is wrong.
            return
        except Exception:
            log.exception("No prompts could be suggested")
            return
        if questions:
            prompts = [{"title": clip(question, _MAX_TITLE), "message": question} for question in questions]
            self._calls.call(_METHOD, channel_id=channel, prompts=prompts)
