"""What goes over the wire: streams, cache marks, schemas and the API's own error messages."""

import importlib
import pkgutil

import pytest
from pydantic import BaseModel

import agents
from agents.core.question import Question
from agents.llm.anthropic import LLM
from agents.llm.errors import LLMError
from agents.llm.trial import send_trial_request
from bot.app.service import Service
from bot.app.settings import Settings
from tests.fakes.loopback import serve_http
from tests.fakes.messages_api import broken, call, fail, pinging, say, unstreamed
from tests.fakes.messages_rules import all_blocks
from tests.fakes.replies import written
from tests.fakes.shapes import nodes

WRITE = Question("how many orders", intent="write")
RUN, REPLY = written('SELECT count(*) AS "größe" FROM orders')
NO_RETENTION = "In order to access this model, your organization or workspace must have data retention enabled."
NO_SHARING = "Access to this model requires data sharing to be enabled for publisher 'anthropic'."


def test_a_streamed_reply_is_put_together_and_counted(keyed, api):
    api.script(pinging(0.2, RUN), REPLY)
    answer = keyed.answer(WRITE)
    assert (answer.result.columns, answer.result.rows) == (["größe"], [[4]])
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (200, 40)
    assert [request["stream"] for request in api.requests] == [True, True]


@pytest.mark.parametrize("status", [None, 429, 500, 529])
def test_a_stream_that_breaks_is_retried_and_its_tool_call_is_not_run(keyed, api, status):
    api.script(broken(call("run_sql", sql="SELECT 7"), status), RUN, REPLY)
    assert keyed.answer(WRITE).result.rows == [[4]]


@pytest.mark.parametrize(
    ("status", "attempts", "cause"),
    [(None, 3, "cannot be reached"), (529, 3, "overloaded"), (429, 3, "rate limit"), (400, 1, "Invalid request error")],
)
def test_a_stream_that_keeps_breaking_names_its_cause(keyed, api, status, attempts, cause):
    api.script(*[broken(RUN, status)] * attempts)
    assert cause in keyed.answer(WRITE).summary


def test_pings_do_not_extend_the_time_limit(keyed, api):
    api.script(pinging(30, RUN))
    answer = Service(Settings(model_timeout=1)).answer(WRITE)
    assert ("ASKWELL_MODEL_TIMEOUT" in answer.summary, answer.usage.seconds < 25) == (True, True)


def test_a_gateway_that_does_not_stream_still_works(keyed, api):
    api.script(unstreamed(RUN), unstreamed(REPLY))
    assert keyed.answer(WRITE).result.rows == [[4]]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, "<html>Sign in</html>", {}), "not the Anthropic API"),
        ((200, {"choices": []}, {}), "not the Anthropic API"),
        ((200, "event: message_start\ndata: {\n\n", {"Content-Type": "text/event-stream"}), "malformed"),
        ((403, "<html>Forbidden</html>", {}), r"\(status 403\)\. Check"),
        ((403, "Blocked by policy", {}), "Blocked by policy"),
    ],
)
def test_another_kind_of_server_is_named(reply, cause):
    with serve_http(lambda *_: reply) as url, pytest.raises(LLMError, match=cause):
        send_trial_request(LLM("dummy-key", url, {"writer": "claude-opus-5-6"}, 10), "writer")


def test_a_clouds_stream_that_breaks_is_retried(cloud, api):
    api.script(broken(RUN, 429), RUN, REPLY)
    assert Service(Settings(provider=cloud)).answer(WRITE).result.rows == [[4]]
    assert all(request["stream"] for request in api.requests)


@pytest.mark.parametrize("cloud", ["bedrock"], indirect=True)
def test_an_aws_role_that_may_not_stream_still_works(cloud, api):
    denied = (403, {"Message": "User is not authorized to perform: bedrock:InvokeModelWithResponseStream"}, {})
    api.script(denied, RUN, denied, REPLY)
    assert Service(Settings(provider=cloud)).answer(WRITE).result.rows == [[4]]
    assert [request["stream"] for request in api.requests] == [True, False, True, False]


def test_the_cache_marks_are_on_the_system_prompt_and_the_last_block(keyed, api):
    api.script(*[RUN] * 4, REPLY)
    keyed.answer(WRITE)
    for request in api.requests:
        marked = [block for block in all_blocks(request) if "cache_control" in block]
        assert marked == [request["system"][-1], request["messages"][-1]["content"][-1]]
        assert "cache_control" not in request


@pytest.mark.parametrize("status", [400, 403])
def test_a_refusal_shows_the_apis_message_without_the_key(keyed, api, status):
    api.script(fail(status, message=f"The key {api.key} is suspended."))
    assert f"(status {status}): The key … is suspended. " in keyed.answer(WRITE).summary


@pytest.mark.parametrize("status", [400, 403])
def test_a_clouds_refusal_shows_its_message(cloud, api, status):
    message = "No access to this model.\n\nThe signed request had x-amz-security-token:hush"
    api.script((status, {"message": message} if cloud == "bedrock" else [{"error": {"message": message}}], {}))
    summary = Service(Settings(provider=cloud)).answer(WRITE).summary
    assert ("No access to this model." in summary, "hush" in summary) == (True, False)


def test_the_doctors_request_has_the_shape_of_the_writers(keyed, api, askwell):
    def list_features(request):
        [tool, *_] = request["tools"]
        last_block = request["messages"][-1]["content"][-1]
        return [set(part) for part in (request, request["output_config"], request["system"][0], tool, last_block)]

    api.script(RUN, REPLY, say({"ok": True}), say("All is ok."))
    keyed.answer(WRITE)
    printed = askwell("doctor").stdout
    assert list_features(api.requests[2]) == list_features(api.requests[0])
    assert (printed.count("with tools and structured output"), printed.count("not in the form")) == (1, 1)


def test_the_doctor_explains_the_retention_rule(keyed, api, askwell):
    api.script(fail(400, message=NO_RETENTION), say({"ok": True}))
    result = askwell("doctor")
    assert result.exit_code == 1
    for part in (NO_RETENTION, "kept for 30 days", "ASKWELL_MODEL", "claude-opus-5-5"):
        assert part in result.stdout


@pytest.mark.parametrize("cloud", ["vertex"], indirect=True)
def test_vertex_calls_the_retention_rule_data_sharing(cloud, api):
    api.script(fail(403, message=NO_SHARING))
    assert "30 days. Turn on data sharing" in Service(Settings(provider=cloud)).answer(WRITE).summary


def test_no_schema_has_a_field_named_reasoning():
    models = {
        value
        for module in pkgutil.walk_packages(agents.__path__, "agents.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, BaseModel) and value is not BaseModel
    }
    assert {"WriterReply", "ComparisonReply", "ScoreReply"} <= {model.__name__ for model in models}
    for model in models:
        names = [name for node in nodes(model.model_json_schema()) for name in node.get("properties", {})]
        assert not [name for name in names if "reasoning" in name.lower()], model
