"""Makes the Web API calls that an answer can do without, and remembers which of them Slack refuses."""

import logging
import threading
import time
from collections import defaultdict, deque
from enum import Enum, auto
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from bot.slack.auth import read_error_code, read_header

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
REFUSAL_SECONDS = 3600
"""How long a refused method is left alone. The app may have been updated by then."""
_MINUTE = 60
_CALLS_PER_MINUTE = {"chat.startStream": 15, "chat.appendStream": 90}
"""A little under Slack's limits. Each stream must also be stopped, which has the same limit as starting one."""
_PASSING_ERRORS = ("ratelimited", "rate_limited", "internal_error", "fatal_error", "unavailable", "timeout")
_LOCAL_ERRORS = ("channel", "thread", "message_not", "user", "recipient", "archived", "restricted_action")
"""A code with one of these words is about one conversation, and says nothing of the next."""


class Failure(Enum):
    """Why a call had no result."""

    NOT_NOW = auto()
    """A rate limit or an outage."""
    REFUSED = auto()
    """Trying again will not help."""


class OptionalCalls:
    """Calls methods within their rate limits. Each kind of failure is logged once, and none is raised."""

    def __init__(self, client: WebClient) -> None:
        self._client = WebClient(client.token, base_url=client.base_url, timeout=TIMEOUT_SECONDS, retry_handlers=[])
        self._lock = threading.Lock()
        self._refused_until: dict[str, float] = {}
        self._limited_until: dict[str, float] = {}
        self._recent_calls: dict[str, deque[float]] = defaultdict(deque)
        self._logged: set[tuple[str, str]] = set()

    def is_refused(self, method: str) -> bool:
        return time.monotonic() < self._refused_until.get(method, 0)

    def call(self, method: str, **arguments: Any) -> SlackResponse | Failure:
        """Call a method by its name in Slack's reference, such as `chat.delete`."""
        if self.is_refused(method):
            return Failure.REFUSED
        if not self._take_turn(method):
            return Failure.NOT_NOW
        try:
            response = self._client.api_call(method, json={k: v for k, v in arguments.items() if v is not None})
        except SlackApiError as error:
            return self._classify(method, error)
        except (SlackClientError, OSError, HTTPException) as error:
            self._log_once(method, type(error).__name__, "Slack could not be reached for %s (%s).")
            return Failure.NOT_NOW
        if "subscription" in (warning := str(response.get("warning", ""))):
            self._log_once(method, warning, "Slack warns on %s (%s). Paste manifest.yml into the Slack app.")
        return response

    def _classify(self, method: str, error: SlackApiError) -> Failure:
        code = read_error_code(error)
        status = error.response.status_code
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            seconds = read_header(error.response, "retry-after") or ""
            self._limited_until[method] = time.monotonic() + (int(seconds) if seconds.isdecimal() else _MINUTE)
        if status >= HTTPStatus.TOO_MANY_REQUESTS or any(word in code for word in _PASSING_ERRORS):
            self._log_once(method, code, "Slack failed on %s (%s). Answers do not depend on it.")
            return Failure.NOT_NOW
        if any(word in code for word in _LOCAL_ERRORS):
            self._log_once(method, code, "Slack refused %s in one conversation (%s).")
        else:
            self._refused_until[method] = time.monotonic() + REFUSAL_SECONDS
            self._log_once(method, code, "Slack refused %s (%s), so askwell does without it. Run `askwell doctor`.")
        return Failure.REFUSED

    def _take_turn(self, method: str) -> bool:
        """Return whether the rate limit allows a call now, and count the call if so."""
        now = time.monotonic()
        if now < self._limited_until.get(method, 0):
            return False
        if method not in _CALLS_PER_MINUTE:
            return True
        with self._lock:
            recent = self._recent_calls[method]
            while recent and recent[0] < now - _MINUTE:
                recent.popleft()
            if len(recent) >= _CALLS_PER_MINUTE[method]:
                return False
            recent.append(now)
            return True

    def _log_once(self, method: str, code: str, template: str) -> None:
        with self._lock:
            if (method, code) not in self._logged:
                self._logged.add((method, code))
                log.warning(template, method, code)
