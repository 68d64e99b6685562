"""The stand-ins accept good calls from the real SDKs and refuse bad ones."""

import os
import time

import anthropic
import pytest
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from tests.fakes import slack_socket, slack_web_api
from tests.fakes.block_kit import faults, pings, view_faults, visible_text
from tests.fakes.messages_api import MessagesApi, call, calls, fail, say, slow, text_of
from tests.fakes.shapes import STRING, record
from tests.fakes.slack import Slack


@pytest.fixture(autouse=True, scope="module")
def no_proxies():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


# The Messages API

QUESTION = {"role": "user", "content": "How many?"}
SCHEMA = record({"name": STRING})
TOOL = {"name": "look", "input_schema": SCHEMA, "strict": True}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "look", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "seven"}
MARKED = {"type": "text", "text": "How many?", "cache_control": {"type": "ephemeral"}}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def output(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


@pytest.fixture
def api():
    with MessagesApi() as api:
        yield api


def ask(api, key=None, **fields):
    with anthropic.Anthropic(api_key=key or api.key, base_url=api.url, max_retries=0) as client:
        defaults = {"model": "claude-opus-5-6", "max_tokens": 99, "messages": [QUESTION]}
        return client.messages.create(**defaults | fields)


def test_a_tool_loop_passes_until_its_history_changes(api):
    api.script(call("look", name="a"), lambda request: say({"name": text_of(request)}))
    fields = {"system": "Be brief.", "tools": [TOOL], **output(SCHEMA)}
    first = ask(api, **fields)
    later = [first.to_param(), user(RESULT | {"tool_use_id": first.content[1].id})]
    second = ask(api, messages=[user(MARKED), *later], **fields)
    assert second.content[1].text == r'{"name": "Be brief.\nHow many?\nseven"}'
    assert (api.refused, api.pending, len(api.requests)) == ([], 0, 2)
    for change in [{"system": "Other."}, {"tools": []}, {"messages": [user(MARKED, MARKED), *later]}]:
        with pytest.raises(anthropic.BadRequestError, match="signature"):
            ask(api, **fields | {"messages": [QUESTION, *later]} | change)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"extra_headers": {"anthropic-version": "2020-01-01"}}, "anthropic-version"),
        ({"model": "claude-nope"}, "model"),
        ({"extra_body": {"temperature": 0}}, "temperature"),
        ({"messages": [QUESTION, {"role": "assistant", "content": "{"}]}, "prefill"),
        ({"tools": [TOOL], "tool_choice": {"type": "any"}}, "tool_choice"),
        ({"thinking": {"type": "disabled"}}, "thinking"),
        ({"output_config": {"effort": "huge"}}, "effort"),
        ({"messages": [user({"type": "text", "text": " "})]}, "text"),
        ({"messages": [QUESTION, USE, QUESTION]}, "needs one tool_result"),
        ({"messages": [user(RESULT)]}, "needs one tool_result"),
        ({"messages": [QUESTION, USE, user(MARKED, RESULT)]}, "come first"),
        ({"system": [MARKED] * 5}, "cache_control"),
        ({"tools": [TOOL | {"input_schema": {"type": "object"}}]}, "additionalProperties"),
        ({"tools": [TOOL | {"name": f"t{n}"} for n in range(21)]}, "21 strict"),
        (output(record({"a": STRING | {"maxLength": 3}})), "maxLength"),
        (output(record({"a": {"type": "array", "minItems": 2}})), "minItems"),
        (output(record({"a": {"$ref": "#"}})), "recursion"),
        (output(record(**{f"p{n}": STRING for n in range(25)})), "25 optional"),
        (output(record({f"p{n}": {"type": ["string", "null"]} for n in range(17)})), "17 union"),
    ],
)
def test_malformed_requests_are_refused(api, fields, reason):
    api.script(say("Unused."))
    with pytest.raises(anthropic.NotFoundError if reason == "model" else anthropic.BadRequestError):
        ask(api, **fields)
    assert reason in api.refused[0]
    assert (api.pending, api.requests) == (1, [])


@pytest.mark.parametrize(
    ("steps", "fields", "reason"),
    [
        ([], {}, "no step"),
        ([lambda request: pytest.fail("surprise")], {}, "surprise"),
        ([say({"name": 1})], output(SCHEMA), "does not fit"),
        ([call("look", name="a")], {}, "offers no tool"),
        ([calls(("look", {"name": "a"}), ("look", {}))], {"tools": [TOOL]}, "does not fit"),
        ([call("look", name="a")], {"tools": [TOOL], "tool_choice": {"type": "none"}}, "is none"),
    ],
)
def test_impossible_replies_are_refused(api, steps, fields, reason):
    api.script(*steps)
    with pytest.raises(anthropic.BadRequestError):
        ask(api, **fields)
    assert reason in api.refused[0]


def test_outages_and_wrong_keys_are_not_malformed(api):
    api.script(fail(429, retry_after=7), slow(5, say("Late.")))
    with pytest.raises(anthropic.AuthenticationError):
        ask(api, key="wrong")
    with pytest.raises(anthropic.RateLimitError) as caught:
        ask(api)
    assert caught.value.response.headers["retry-after"] == "7"
    with pytest.raises(anthropic.APITimeoutError):
        ask(api, timeout=0.1)
    assert api.refused == []


# Block Kit


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **fields):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **fields}}


def rich(*spans):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(spans)}]}


def table(text, rows=1, columns=1):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": text}] * columns] * rows}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


BUTTON = {"type": "button", "text": plain("Fix"), "action_id": "fix", "value": "7"}
INPUT = {"type": "input", "block_id": "why", "label": plain("Why"), "element": {"type": "plain_text_input"}}
MODAL = {
    "type": "modal",
    "callback_id": "fix",
    "title": plain("Fix"),
    "submit": plain("Go"),
    "blocks": [INPUT],
}


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda n: [{"type": "divider"}] * n, 50),
        (lambda n: [section("é" * n)], 3000),
        (lambda n: [section("é" * 3000)] * n, 4),
        (lambda n: [{"type": "section", "fields": [plain("x")] * n}], 10),
        (lambda n: [{"type": "header", "text": plain("x" * n)}], 150),
        (lambda n: [{"type": "context", "elements": [plain("x")] * n}], 10),
        (lambda n: [actions(*(BUTTON | {"action_id": str(i)} for i in range(n)))], 25),
        (lambda n: [actions(BUTTON | {"text": plain("x" * n)})], 75),
        (lambda n: [actions(BUTTON | {"value": "x" * n})], 2000),
        (lambda n: [actions(*[BUTTON] * n)], 1),
        (lambda n: [INPUT] * n, 1),
        (lambda n: [{"type": "markdown", "text": "x" * n}] * 2, 6000),
        (lambda n: [table("x", rows=n)], 100),
        (lambda n: [table("x", columns=n)], 20),
        (lambda n: [table("x" * n)], 10_000),
        (lambda n: [table("x")] * n, 1),
    ],
)
def test_block_limits_are_exact(build, limit):
    assert faults(build(limit)) == []
    assert faults(build(limit + 1))


@pytest.mark.parametrize(
    "block",
    [{"type": "nope"}, {"type": "section"}, section(""), table(""), rich({"type": "text", "text": ""}), "x"],
)
def test_malformed_blocks_are_faults(block):
    assert faults([block])


def test_modal_limits():
    assert view_faults(MODAL) == []
    assert view_faults(MODAL | {"title": plain("x" * 25)})
    assert view_faults(MODAL | {"private_metadata": "x" * 3001})
    assert view_faults({key: value for key, value in MODAL.items() if key != "submit"})


def test_pings_and_visible_text():
    blocks = [
        section("@here &lt;!channel&gt;"),
        section("@channel", verbatim=True),
        rich({"type": "text", "text": "<!here> "}, {"type": "user", "user_id": "U2"}),
        table("a", columns=2),
        actions(BUTTON),
    ]
    message = {"text": "<@U1>", "blocks": blocks}
    assert pings(message) == ["<@U1>", "@here", "<@U2>"]
    assert visible_text(message) == "@here <!channel>\n@channel\n<!here> <@U2>\na | a\nFix"
    assert visible_text({"text": "a &amp; b"}) == "a & b"


# Slack

MANIFEST = {
    "features": {"slash_commands": [{"command": "/ask"}, {"command": "/unheard"}]},
    "oauth_config": {"scopes": {"bot": ["app_mentions:read", "channels:history", "chat:write", "commands"]}},
    "settings": {
        "socket_mode_enabled": True,
        "interactivity": {"is_enabled": True},
        "event_subscriptions": {"bot_events": ["app_mention", "message.channels"]},
    },
}


@pytest.fixture
def slack():
    with Slack(MANIFEST) as slack:
        yield slack


@pytest.fixture
def web(slack):
    return WebClient(slack.bot_token, base_url=slack.api_url)


@pytest.mark.parametrize(
    ("method", "params", "error", "recorded"),
    [
        ("auth.test", {"token": "xoxb-wrong"}, "invalid_auth", False),
        ("apps.connections.open", {}, "not_allowed_token_type", False),
        ("chat.postMessage", {"channel": "CABSENT", "text": "x"}, "not_in_channel", False),
        ("conversations.replies", {"ts": "1.1"}, "thread_not_found", False),
        ("chat.nope", {}, "unknown_method", True),
        ("users.info", {"user": "U1"}, "missing_scope", True),
        ("conversations.replies", {"channel": "G1", "ts": "1.1"}, "missing_scope", True),
        ("chat.postMessage", {}, "no_text", True),
        ("chat.postMessage", {"text": "x", "thread_ts": 1.5}, "invalid_thread_ts", True),
        ("chat.postMessage", {"blocks": [section("x" * 3000)] * 5}, "msg_blocks_too_long", True),
        ("chat.postEphemeral", {"user": "U1", "blocks": [section("")]}, "invalid_blocks", True),
        ("views.open", {"trigger_id": "nope", "view": MODAL}, "invalid_trigger_id", True),
    ],
)
def test_bad_calls_are_refused(slack, web, method, params, error, recorded):
    with pytest.raises(SlackApiError) as caught:
        web.api_call(method, json={"channel": "C1"} | params)
    assert caught.value.response["error"] == error
    assert bool(slack.refused) == recorded


def test_an_injected_failure_happens_once(slack, web):
    slack.fail_next("auth.test", status=429, retry_after=2)
    with pytest.raises(SlackApiError, match="ratelimited") as caught:
        web.auth_test()
    assert caught.value.response.headers["Retry-After"] == "2"
    assert web.auth_test()["user_id"] == slack.bot_user
    assert slack.refused == []


def test_threads_are_paged(web):
    root = web.chat_postMessage(channel="C1", text="root")["ts"]
    stamps = [web.chat_postMessage(channel="C1", text=text, thread_ts=root)["ts"] for text in "abcd"]
    pages = web.conversations_replies(channel="C1", ts=root, limit=2, latest=stamps[-1])
    assert [[m["text"] for m in page["messages"]] for page in pages] == [["root", "a", "b"], ["root", "c"]]


@pytest.fixture
def heard(slack, web):
    """Runs a small Bolt app, and gives the events and commands that reach it."""
    heard = []
    app = App(client=web, ignoring_self_events_enabled=False)

    @app.use
    def listen(payload, next):
        heard.append(payload)
        next()

    @app.event("app_mention")
    def mention(event, client):
        client.assistant_threads_setStatus(channel_id="C1", thread_ts=event["ts"], status="is thinking")
        client.chat_postMessage(channel="C1", thread_ts=event["ts"], text="x", blocks=[actions(BUTTON)])

    @app.action("fix")
    def fix(ack, body, client, respond):
        ack()
        client.views_open(trigger_id=body["trigger_id"], view=MODAL)
        respond(f"{body['channel']['id']} {'message' in body}")

    @app.view("fix")
    def submitted(ack, view):
        (field,) = view["state"]["values"]["why"].values()
        ack(response_action="errors", errors={"why": field["value"]})

    app.event("message")(lambda: None)
    app.command("/ask")(lambda ack, command: ack(blocks=[section(command["text"]), actions(BUTTON)]))
    handler = SocketModeHandler(app, slack.app_token)
    handler.connect()
    slack.wait_connected()
    yield heard
    handler.close()


def test_a_conversation_over_socket_mode(slack, heard):
    ts = slack.say("<@UBOT> how many?")
    reply = slack.wait_reply(ts)
    assert slack.statuses(ts) == ["is thinking"]
    assert slack.click(reply, "Fix").wait_response()["text"] == "C1 True"
    assert slack.submit(slack.wait_view(), {"why": "Too low"})["errors"] == {"why": "Too low"}
    slack.disconnect()
    slack.redeliver(ts)
    assert slack.wait_reply(ts) != reply
    asked = slack.command("/ask", "hello", channel="CABSENT")
    assert slack.click(asked.ack, "Fix").wait_response()["text"] == "CABSENT False"
    unsubscribed = slack.say("psst", channel="G1")
    assert sorted(e["type"] for e in heard if e.get("ts") == ts) == ["app_mention"] * 2 + ["message"] * 2
    assert [e["bot_id"] for e in heard if e.get("ts") == reply["ts"]] == [slack.bot_id]
    assert not [e for e in heard if e.get("ts") == unsubscribed]
    assert slack.scopes_used == set(MANIFEST["oauth_config"]["scopes"]["bot"])
    assert slack.refused == []


def test_interactions_have_limits(slack, web, heard, monkeypatch):
    slack.command("/ask", "")
    hook = WebhookClient(heard[-1]["response_url"])
    assert [hook.send(text="x").status_code for _ in range(6)] == [200] * 5 + [404]
    web.views_open(trigger_id=heard[-1]["trigger_id"], view=MODAL)
    with pytest.raises(SlackApiError, match="exchanged_trigger_id"):
        web.views_open(trigger_id=heard[-1]["trigger_id"], view=MODAL)
    slack.command("/ask", "again")
    monkeypatch.setattr(slack_web_api, "TRIGGER_SECONDS", 0.01)
    time.sleep(0.02)
    with pytest.raises(SlackApiError, match="expired_trigger_id"):
        web.views_open(trigger_id=heard[-1]["trigger_id"], view=MODAL)
    monkeypatch.setattr(slack_socket, "ACK_SECONDS", 0.1)
    assert slack.command("/unheard", "").ack is None
    with pytest.raises(AssertionError, match="declares"):
        slack.command("/undeclared", "")
    with pytest.raises(AssertionError, match=r"invalid_blocks.*used_url.*not acked"):
        slack.wait_reply("1.1", timeout=0)
