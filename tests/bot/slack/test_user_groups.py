"""User groups, and what the doctor says of the Slack app. U2 is in the group S1, and there is no group SGONE."""

import pytest
from ruamel.yaml import YAML

from bot.app.access import IdentityUnavailable
from bot.app.service import Service
from bot.app.settings import Settings
from bot.ops.slack_checks import check_slack
from bot.slack.auth import sign_in
from bot.slack.transport import SlackTransport
from tests.fixtures.paths import ROOT

EVERYONE = {"users": ["*"], "channels": ["*"], "tables": ["orders"]}


@pytest.fixture
def start(shop_settings, slack):
    def start(**policies):
        service = Service(Settings(policies=policies, stewards=["S1", "SGONE"]))
        transport = SlackTransport(service, *sign_in(service.settings))
        transport.user_groups.refresh()
        return transport

    return start


def read_access(transport, user):
    principal = transport.identify(user, "D1", is_public=False)
    return principal.person.is_steward, principal.scope.policy.allows("main", "customers")


def test_one_call_reads_all_groups_and_a_missing_one_locks_nobody_out(start, slack, caplog):
    transport = start(all=EVERYONE, wide={"groups": ["S1"]}, gone={"groups": ["SGONE"], "tables": ["customers"]})
    assert [read_access(transport, user) for user in ("U1", "U2")] == [(False, False), (True, True)]
    assert [method for method, _ in slack.calls if "usergroups" in method] == ["usergroups.list"]
    slack.groups["S1"] = []
    transport.user_groups.refresh()
    assert read_access(transport, "U2") == (False, False)
    assert caplog.text.count("no user group SGONE") == 1


def test_an_outage_denies_only_what_the_groups_grant(start, slack, monkeypatch):
    transport = start(all=EVERYONE, wide={"groups": ["S1"]})
    monkeypatch.setattr("bot.slack.user_groups.MAX_AGE_SECONDS", -1)
    slack.fail_next("usergroups.list")
    transport.user_groups.refresh()
    assert read_access(transport, "U2") == (True, True)
    transport.user_groups.refresh()
    assert read_access(transport, "U2") == (False, False)


def test_an_outage_does_not_lift_a_groups_restriction(start, slack):
    slack.unavailable["usergroups.list"] = "internal_error"
    transport = start(all={"users": ["*"]}, narrow={"groups": ["S1"], "tables": ["orders"]}, own={"users": ["U1"]})
    assert read_access(transport, "U1") == (False, True)
    with pytest.raises(IdentityUnavailable, match="your groups"):
        read_access(transport, "U2")


@pytest.mark.parametrize("manifest", [YAML(typ="safe").load(ROOT / "tests/release/home/manifest.yml")])
def test_the_doctor_names_what_an_older_app_lacks(shop_settings, slack):
    slack.unknown_blocks.add("actions")
    findings = list(check_slack(Service(Settings(stewards=["S1", "SGONE"]))))
    for level, part in [
        ("warning", "lacks assistant:write"),
        ("warning", "lacks files:read"),
        ("ok", "S1 has 1 member."),
        ("error", "no user group SGONE"),
        ("warning", "a bar chart: unsupported type: actions"),
    ]:
        assert [found for found, message in findings if part in message] == [level], part
