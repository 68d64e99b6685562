"""Who is asking. Only full members of the workspace are answered."""

import time
from contextlib import suppress

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from bot.person import Person
from bot.settings import Settings
from data.errors import AskwellError

REMEMBER_SECONDS = 300


class NotAllowed(AskwellError):
    pass


class People:
    def __init__(self, client: WebClient, team: str, enterprise: str | None, settings: Settings) -> None:
        self._client, self._team, self._enterprise = client, team, enterprise
        self._logins, self._stewards = settings.logins, settings.stewards
        self._members: dict[str, tuple[float, Person]] = {}

    def member(self, user: str) -> Person:
        expires, person = self._members.get(user, (0.0, None))
        if person and time.monotonic() < expires:
            return person
        try:
            info = self._client.users_info(user=user)["user"]
        except (SlackClientError, OSError) as error:
            raise NotAllowed(
                "Slack could not tell me who you are, so I cannot answer. Try again in a minute."
            ) from error
        enterprise = info.get("enterprise_user", {}).get("enterprise_id")
        ours = info.get("team_id") == self._team or (enterprise and enterprise == self._enterprise)
        if not ours or info.get("is_restricted") or info.get("is_ultra_restricted"):
            raise NotAllowed("I only answer full members of this workspace. Ask one of them to get this for you.")
        name, email = info.get("name", user), info.get("profile", {}).get("email")
        login = next((self._logins[key] for key in (user, email, name) if key in self._logins), email or name)
        person = Person(user, info.get("real_name") or name, login, self._is_steward(user))
        self._members[user] = (time.monotonic() + REMEMBER_SECONDS, person)
        return person

    def _is_steward(self, user: str) -> bool:
        """By id, or as a member of a user group. A group that cannot be read makes nobody a steward."""
        if user in self._stewards:
            return True
        for group in (name for name in self._stewards if name.startswith("S")):
            with suppress(SlackClientError, OSError):
                if user in self._client.usergroups_users_list(usergroup=group)["users"]:
                    return True
        return False
