"""Looks up who people are and who can read a channel. If Slack cannot say, access is refused."""

import time
from collections.abc import Callable
from functools import cache, lru_cache
from http.client import HTTPException
from typing import Any, TypeVar
from zoneinfo import available_timezones

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from bot.app.access import IdentityUnavailable, NotAllowed
from bot.app.person import Person
from bot.app.settings import Settings
from bot.slack.user_groups import UserGroups, needs_groups

T = TypeVar("T")

CACHE_SECONDS = 60
_CACHE_SIZE = 4096
_list_timezones = cache(available_timezones)


class Directory:
    """A workspace's users and channels, each cached for a short time."""

    def __init__(
        self, client: WebClient, groups: UserGroups, team_id: str, enterprise_id: str | None, settings: Settings
    ) -> None:
        self._groups = groups
        self._team_id = team_id
        self._enterprise_id = enterprise_id
        self._settings = settings
        self._fetch_user = _cache_lookup(lambda user: client.users_info(user=user)["user"], "who you are")
        self._fetch_channel = _cache_lookup(
            lambda channel: client.conversations_info(channel=channel)["channel"], "who reads this channel"
        )

    def look_up_person(self, user: str) -> Person:
        """Return the person behind a user ID. Raises `NotAllowed`."""
        info = self._fetch_user(user)
        if info.get("deleted"):
            raise NotAllowed("That account has been deactivated.")
        handle = info.get("name", user)
        is_member = self._is_full_member(info)
        groups = self._groups.find_groups(user)
        if groups is None and needs_groups(user, list(self._settings.policies.values()), is_member=is_member):
            raise _describe_outage("your groups")
        groups = groups or frozenset()
        return Person(
            id=user,
            name=info.get("real_name") or handle,
            login=self._find_login(user, info.get("profile", {}).get("email"), handle),
            groups=groups,
            is_steward=is_member and not {user, *groups}.isdisjoint(self._settings.stewards),
            is_member=is_member,
            timezone=info["tz"] if info.get("tz") in _list_timezones() else "",
        )

    def is_shared(self, channel: str) -> bool:
        """Return whether another company can read a channel, or has been invited to."""
        info = self._fetch_channel(channel)
        return bool(info.get("is_ext_shared") or info.get("is_pending_ext_shared"))

    def _is_full_member(self, info: dict[str, Any]) -> bool:
        enterprise_id = info.get("enterprise_user", {}).get("enterprise_id")
        in_our_enterprise = bool(enterprise_id) and enterprise_id == self._enterprise_id
        is_guest = info.get("is_restricted") or info.get("is_ultra_restricted")
        return (info.get("team_id") == self._team_id or in_our_enterprise) and not is_guest

    def _find_login(self, user: str, email: str | None, handle: str) -> str:
        """Return the warehouse login that the settings give a person, or else their email or handle."""
        for key in (user, email, handle):
            if key in self._settings.logins:
                return self._settings.logins[key]
        return email or handle


def _describe_outage(subject: str) -> IdentityUnavailable:
    return IdentityUnavailable(f"Slack could not tell me {subject}, so I cannot answer. Try again in a minute.")


def _cache_lookup(fetch: Callable[[str], T], subject: str) -> Callable[[str], T]:
    """Cache a lookup for up to `CACHE_SECONDS`. A failure raises `IdentityUnavailable`, which names `subject`."""

    @lru_cache(_CACHE_SIZE)
    def fetch_once_per_window(_window: int, key: str) -> T:
        try:
            return fetch(key)
        except (SlackClientError, OSError, HTTPException) as error:
            raise _describe_outage(subject) from error

    return lambda key: fetch_once_per_window(int(time.monotonic() // CACHE_SECONDS), key)
