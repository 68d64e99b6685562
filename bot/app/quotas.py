"""Records each request in the audit log, and enforces the usage limits that are counted from that log."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from time import monotonic

from agents.llm.budget import TokenQuota
from agents.llm.errors import LLMUnavailable
from agents.pipeline.state import NotAddressedToBot
from bot.app.access import NotAllowed
from bot.app.settings import Settings
from bot.store.audit import AuditEntry, AuditLog

log = logging.getLogger(__name__)

HOUR = timedelta(hours=1)


class Quotas:
    """The hourly question limit and the daily token budget. Counting from the audit log shares them among processes."""

    def __init__(self, settings: Settings, audit: AuditLog) -> None:
        self._settings = settings
        self._audit = audit

    @contextmanager
    def open_audit_entry(
        self, interface: str, user: str = "", name: str = "", channel: str = "", text: str = ""
    ) -> Iterator[AuditEntry]:
        """Yield a new audit entry, and record the request's status and duration when the block ends."""
        entry = self._audit.open_entry(interface, user, name, channel, text)
        started = monotonic()
        status = "failed"
        try:
            yield entry
            status = "done"
        except NotAllowed:
            status = "refused"
            raise
        except NotAddressedToBot:
            status = "ignored"
            raise
        finally:
            seconds = round(monotonic() - started, 3)
            entry.close(status, seconds)
            fields = {
                "audit": entry.number,
                "interface": interface,
                "user": user,
                "channel": channel,
                "seconds": seconds,
                "status": status,
            }
            log.info("Request finished", extra={"fields": fields})

    def make_token_quota(self, entry: AuditEntry) -> TokenQuota:
        """Return a quota that enforces the daily budget and charges each LLM call to `entry`."""
        return TokenQuota(self._check_token_budget, entry.record_llm_call)

    def delete_old_entries(self) -> None:
        now = datetime.now(self._settings.timezone)
        self._audit.delete_entries(now - timedelta(days=self._settings.audit_days))

    def check_rate_limit(self, user: str, entry: AuditEntry) -> None:
        """Raise `NotAllowed` if the user's requests before `entry` have used up the hourly limit."""
        limit = self._settings.questions_per_hour
        if not limit:
            return
        now = datetime.now(self._settings.timezone)
        request_times = self._audit.list_request_times(user, now - HOUR, entry)
        if len(request_times) >= limit:
            allowed_again_at = request_times[-limit] + HOUR
            minutes = math.ceil((allowed_again_at - now) / timedelta(minutes=1))
            raise NotAllowed(
                f"You have reached the limit of {limit} questions an hour (ASKWELL_QUESTIONS_PER_HOUR). "
                f"Ask again in {minutes} min."
            )

    def _check_token_budget(self) -> None:
        limit = self._settings.daily_tokens
        if not limit:
            return
        timezone = self._settings.timezone
        midnight = datetime.combine(datetime.now(timezone), time(), timezone)
        if self._audit.count_tokens(midnight) >= limit:
            raise LLMUnavailable(
                f"Today's budget of {limit:,} model tokens is spent (ASKWELL_DAILY_TOKENS). "
                f"Until midnight {timezone.key}, I can answer only verified questions and questions about metrics."
            )
