"""Who people are, and who can read a channel. What Slack cannot tell is refused."""

import time
from collections.abc import Callable
from functools import cache, lru_cache
from http.client import HTTPException
from typing import Any
from zoneinfo import available_timezones

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from bot.app.access import IdentityUnavailable, NotAllowed
from bot.app.person import Person
from bot.app.settings import Settings

CACHE_SECONDS = 60
_zones = cache(available_timezones)


class Directory:
    def __init__(self, client: WebClient, team: str, enterprise: str | None, settings: Settings) -> None:
        self._team, self._enterprise, self._settings = team, enterprise, settings
        self._user = _remembered(lambda user: client.users_info(user=user)["user"], "who you are")
        self._group = _remembered(lambda it: set(client.usergroups_users_list(usergroup=it)["users"]), "your groups")
        self._channel = _remembered(
            lambda it: client.conversations_info(channel=it)["channel"], "who reads this channel"
        )

    def person(self, user: str) -> Person:
        info, logins = self._user(user), self._settings.logins
        enterprise = info.get("enterprise_user", {}).get("enterprise_id")
        is_ours = info.get("team_id") == self._team or bool(enterprise and enterprise == self._enterprise)
        is_member = is_ours and not (info.get("is_restricted") or info.get("is_ultra_restricted"))
        if info.get("deleted"):
            raise NotAllowed("That account has been deactivated.")
        name, email = info.get("name", user), info.get("profile", {}).get("email")
        login = next((logins[key] for key in (user, email, name) if key in logins), email or name)
        zone = info["tz"] if info.get("tz") in _zones() else ""
        named = {group for policy in self._settings.policies.values() for group in policy.groups}
        groups = frozenset(group for group in named if user in self._group(group))
        return Person(
            user, info.get("real_name") or name, login, is_member and self._is_steward(user), is_member, groups, zone
        )

    def is_shared(self, channel: str) -> bool:
        info = self._channel(channel)
        return bool(info.get("is_ext_shared") or info.get("is_pending_ext_shared"))

    def _is_steward(self, user: str) -> bool:
        """By id, or as a member of a user group. A group that cannot be read makes nobody a steward."""

        def is_in(group: str) -> bool:
            try:
                return group.startswith("S") and user in self._group(group)
            except NotAllowed:
                return False

        return user in self._settings.stewards or any(map(is_in, self._settings.stewards))


def _remembered(fetch: Callable[[str], Any], what: str) -> Callable[[str], Any]:
    @lru_cache(4096)
    def within(_period: int, key: str) -> Any:
        try:
            return fetch(key)
        except (SlackClientError, OSError, HTTPException) as error:
            raise IdentityUnavailable(
                f"Slack could not tell me {what}, so I cannot answer. Try again in a minute."
            ) from error

    return lambda key: within(int(time.monotonic() // CACHE_SECONDS), key)
