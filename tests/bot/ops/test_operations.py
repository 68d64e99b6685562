"""The audit log, usage limits, export, `askwell doctor` and the server log."""

import json
import logging
import os
import sys
import time

import pytest

from agents.core.question import Question
from bot.app import definitions
from bot.app.logs import JsonLinesFormatter
from bot.app.service import Service
from bot.app.settings import Settings
from bot.slack.auth import SCOPES
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.feedback import FeedbackStore
from kg.semantic.parts import digest_model
from kg.store.queries import PastQuery
from kg.store.team_db import timestamp_now
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import fail, say
from tests.fakes.replies import route, written

COUNT = "SELECT count(*) AS orders FROM orders"


def test_the_audit_log_records_who_asked_what_each_statement_and_the_cost(bot, slack, api, askwell):
    api.script(
        route(), *written(f"{COUNT} WHERE id IN (SELECT id FROM orders ORDER BY total LIMIT 2)"), route("not_for_me")
    )
    thread = slack.say("<@UBOT> lines of large orders")
    slack.wait_reply(thread)
    slack.say("a private remark", user="U2", thread=thread)
    wait_until(lambda: bot.team_db.db["audit"].count_where("status = 'ignored'"))
    asked, overheard = map(json.loads, askwell("audit").stdout.splitlines())
    assert [asked[name] for name in ("way", "name", "channel", "text", "status")] == [
        "slack",
        "Finance One",
        "C1",
        "lines of large orders",
        "done",
    ]
    assert (asked["model_calls"], asked["input_tokens"], asked["output_tokens"]) == (3, 300, 60)
    assert asked["statements"][0]["sql"].startswith(COUNT)
    assert asked["statements"][0]["rows"] == 1
    assert len(asked["statements"]) > 1  # The checks' probes.
    assert (overheard["text"], overheard["model_calls"]) == ("", 1)
    assert len(askwell("audit", "--user", "U2").stdout.splitlines()) == 1

    bot.team_db.write("UPDATE audit SET time = '2020-01-01' WHERE user = 'U1'")
    bot.build(describes=False)
    assert [row["user"] for row in bot.team_db.db["audit"].rows] == ["U2", ""]
    assert bot.team_db.db["statements"].count == 0


@pytest.mark.parametrize("bot_settings", [{"questions_per_hour": 2}])
def test_a_rate_limit_applies_to_each_person_and_expires(bot, slack):
    def reply(user="U1"):
        return visible_text(slack.wait_reply(slack.say("<@UBOT> how many orders", user=user)))

    for _ in range(2):
        assert reply().startswith("Orders: 4")
    assert reply().startswith("You have reached the limit of 2 questions an hour")
    assert reply().endswith("Ask again in 60 min.")
    assert reply("U2").startswith("Orders: 4")
    bot.team_db.write("UPDATE audit SET time = '2020-01-01' WHERE id = 1")
    assert reply().startswith("Orders: 4")


def test_a_spent_token_budget_still_allows_answers_that_need_no_llm(shop_settings, key, api):
    api.script(route(), *written(COUNT))
    assert Service(Settings(daily_tokens=300)).answer(Question("orders, counted somehow")).status == "answered"
    another_process = Service(Settings(daily_tokens=300))
    assert "budget of 300 model tokens is spent" in another_process.answer(Question("orders, counted somehow")).summary
    assert another_process.answer(Question("how many customers")).result.rows == [[3]]


def test_export_then_import_restores_all_that_people_taught(own_store, askwell, jsonl, tmp_path, monkeypatch):
    old = own_store()
    sales = "SELECT count(*) FROM sales"
    old.knowledge_base.import_files(
        [
            jsonl("jargon", {"term": "DACH", "meaning": "Germany, Austria", "channel": "C1"}),
            jsonl("docs", {"table": "bands", "description": "Who plays\u2028live", "owner": "ops", "certified": "yes"}),
            jsonl(
                "log", {"sql": sales, "question": "all rows", "user": "bo", "time": "2024-05-01", "verified_by": "ana"}
            ),
        ]
    )
    view = old.open_view()
    definitions.save_definition("whale", "spends a lot", "Bo", "U1", view)
    definitions.save_definition("whale", "spends 東京\n--- a lot", "Cy", "U2", view)
    definitions.set_definition_lock("whale", True, view)
    definitions.save_definition("sales", "some are gifts", "Bo", "U1", view)
    definitions.remove_definition("DACH", "Bo", "U1", old.open_view(old.identify_local_user(channel="C1")))
    view.sources.queries.add_verified(
        PastQuery(sales, "takings last month", "ana", timestamp_now(), "Ana", '{"metrics":["revenue"]}')
    )
    stored_answer = StoredAnswer(
        "C1", "1", "1", "U1", "bands?", "answered", "", "SELECT name FROM bands", "", "", "", "bo"
    )
    FeedbackStore(old.team_db).rate(AnswerStore(old.team_db).add(stored_answer), "U1", "helpful")
    old.build()

    def read_knowledge(service):
        sources = service.open_view().sources
        stored = [
            sources.list_descriptions(),
            sources.list_facts(),
            digest_model(sources.load_model_spec()),
            sources.last_model_import_time(),
            sources.queries.list_verified(),
        ]
        answers = [service.answer(Question(text)) for text in ("revenue", "takings last month", "how many bands")]
        return [
            *stored,
            set(sources.queries.iter_past_queries()),
            service.knowledge_base.glossary.list_entries(),
            [(answer.trust, answer.issues) for answer in answers],
        ]

    monkeypatch.setenv("ASKWELL_WAREHOUSE", old.settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(old.folder))
    exported = askwell("export").stdout
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "empty"))
    backup = tmp_path / "backup"
    for damaged, cause in [(exported[:-40], "cut off"), (exported.replace("format 2", "format 99"), "newer askwell")]:
        backup.write_text(damaged, encoding="utf-8")
        assert cause in askwell("import", backup).stderr
    backup.write_text(exported, encoding="utf-8", newline="\r\n")
    assert [askwell("import", backup).stdout.splitlines()[0].endswith(": 0") for _ in range(2)] == [False, True]
    assert read_knowledge(Service(Settings())) == read_knowledge(old)
    assert "whale: spends 東京" in askwell("define", "whale").stdout


def run_doctor(askwell):
    result = askwell("doctor", "--json")
    return result.exit_code, json.loads(result.stdout)["checks"]


def test_the_doctor_passes_a_correct_setup(keyed, api, slack, askwell, manifest):
    keyed.open_view()
    api.script(say({"ok": True}), say({"ok": True}))
    status, checks = run_doctor(askwell)
    assert status == 0
    assert {check["level"] for check in checks if check["check"] != "disk"} == {"ok"}
    names = {"slack", "model", "warehouse", "sql", "store", "graph", "policies", "disk"}
    assert {check["check"] for check in checks} == names
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == SCOPES


def test_the_doctor_names_each_problem_and_its_fix(keyed, api, slack, askwell, manifest, monkeypatch, tmp_path):
    keyed.open_view()
    os.utime(keyed.folder / "graph.db", (time.time(), time.time() - 5 * 86400))
    manifest["oauth_config"]["scopes"]["bot"].remove("im:write")
    monkeypatch.setenv("ASKWELL_POLICIES", json.dumps({"a": {"tables": ["orders"], "hidden_columns": ["orders.totl"]}}))
    api.script(fail(404), say({"ok": True}))
    status, checks = run_doctor(askwell)
    problems = "\n".join(check["message"] for check in checks if check["level"] != "ok")
    assert status == 1
    for part in ("lacks im:write", "Check ASKWELL_MODEL", "5 days old", "nothing matches orders.totl", "goes to a DM"):
        assert part in problems

    (tmp_path / "shop.sqlite").unlink()
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-wrong")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "wrong")
    printed = askwell("doctor").stdout
    for part in ("refused SLACK_APP_TOKEN", "refused the key", "Check ASKWELL_WAREHOUSE"):
        assert part in printed


def test_the_log_is_json_and_contains_no_secret(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "plain-key")
    url = "postgresql://bot:p%40ss@db/x?sslpassword=hush"
    formatter = JsonLinesFormatter(Settings(warehouse=url, policies={"a": {"warehouse": "trino://b:other@t/c"}}))
    try:
        raise ValueError(f"{url} p@ss other")
    except ValueError:
        record = logging.LogRecord(
            "bot", logging.ERROR, "", 0, 'plain-key "xoxb-1-a"\n%s', ("wss://s/?ticket=t0k",), sys.exc_info()
        )
    line = json.loads(formatter.format(record))
    assert line["message"] == '[secret] "[secret]"\nwss://s/?ticket=[secret]'
    assert line["error"].endswith("postgresql://bot:[secret]@db/x?sslpassword=[secret] [secret] [secret]")
