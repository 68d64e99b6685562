"""Keeps the members of the user groups that the settings name, read from Slack in one call in the background."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from bot.app.settings import EVERYONE, PolicySettings, Settings
from bot.slack.auth import read_error_code
from data.errors import AskwellError

log = logging.getLogger(__name__)

REFRESH_SECONDS = 60
RETRY_SECONDS = 10
MAX_AGE_SECONDS = 300
"""While Slack cannot list the groups, their last known members count for this long."""
_USER_GROUP_PREFIX = "S"

Members = dict[str, frozenset[str]]


def list_named_groups(settings: Settings) -> set[str]:
    """Return the IDs of the user groups among the stewards and in the policies."""
    in_policies = {group for policy in settings.policies.values() for group in policy.groups}
    return in_policies | {steward for steward in settings.stewards if steward.startswith(_USER_GROUP_PREFIX)}


def fetch_members(client: WebClient) -> Members:
    """Return the members of each enabled group. Raises `AskwellError`."""
    try:
        groups = client.usergroups_list(include_users=True)["usergroups"]
    except SlackApiError as error:
        raise AskwellError(f"Slack would not list the user groups ({read_error_code(error)}).") from error
    except (SlackClientError, OSError, HTTPException) as error:
        raise AskwellError("Slack could not be reached to list the user groups.") from error
    return {group["id"]: frozenset(group.get("users") or ()) for group in groups}


class UserGroups:
    """Says which groups a person is in, without calling Slack."""

    def __init__(self, client: WebClient, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._members: Members = {}
        self._valid_until = 0.0
        self._problem = ""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Read the groups now, and keep them fresh until exit."""
        stopping = threading.Event()

        def keep_fresh(is_fresh: bool) -> None:
            while not stopping.wait(REFRESH_SECONDS if is_fresh else RETRY_SECONDS):
                is_fresh = self.refresh()

        threading.Thread(target=keep_fresh, args=[self.refresh()], name="user-groups", daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def refresh(self) -> bool:
        """Read the groups again, and return whether that worked."""
        named = list_named_groups(self._settings)
        if not named:
            return True
        try:
            members = fetch_members(self._client)
        except AskwellError as error:
            self._report(f"{error} What they grant is denied once their members are out of date.")
            return False
        self._members = {group: members[group] for group in named & members.keys()}
        self._valid_until = time.monotonic() + MAX_AGE_SECONDS
        missing = ", ".join(sorted(named - members.keys()))
        self._report(missing and f"Slack has no user group {missing}, so it grants nothing. Run `askwell doctor`.")
        return True

    def find_groups(self, user: str) -> frozenset[str] | None:
        """Return the named groups that a user is in, or None if Slack has not said for too long."""
        if time.monotonic() > self._valid_until:
            return None
        return frozenset(group for group, members in self._members.items() if user in members)

    def _report(self, problem: str) -> None:
        if problem and problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem


def needs_groups(user: str, policies: list[PolicySettings], *, is_member: bool) -> bool:
    """Return whether nothing can safely be granted to a user whose groups are unknown.

    A group's policy replaces the one for everyone, so it may be what holds its members back.
    """
    of_groups = [policy for policy in policies if policy.groups]
    if not of_groups or any(user in policy.users for policy in policies):
        return False
    defaults = [policy for policy in policies if EVERYONE in policy.users and is_member]
    return not defaults or not all(_covers(policy, default) for policy in of_groups for default in defaults)


def _covers(policy: PolicySettings, other: PolicySettings) -> bool:
    """Return whether a policy plainly allows all that another does. Patterns are compared as they are written."""
    if policy.url != other.url or not set(policy.hidden_columns) <= set(other.hidden_columns):
        return False
    patterns = _list_patterns(policy)
    return "*" in patterns or _list_patterns(other) <= patterns


def _list_patterns(policy: PolicySettings) -> set[str]:
    if policy.schemas is None and policy.tables is None:
        return {"*"}
    return {*(f"{schema}.*" for schema in policy.schemas or []), *(policy.tables or [])}
