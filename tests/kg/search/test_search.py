"""Search uses more than names: who asks, shards, joins, status, past queries and jargon."""

import json

import pytest

from agents.core.question import Question
from agents.tools import prompt_context
from bot.app import definitions
from bot.app.service import Service
from bot.app.settings import Settings
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.feedback import FeedbackStore
from data.errors import SetupError
from data.policy import Grant, Policy
from kg.search.columns import search_columns
from kg.search.definitions import find_mined_definitions
from kg.search.examples import search_examples
from tests.fakes.messages_api import text_of
from tests.fakes.replies import written
from tests.fixtures import store
from tests.fixtures.finding import found

TEAMS = {
    team: [f"{team}_{name}" for name in ("events", "one", "two", f"only{team}")] for team in ("red", "blue", "green")
}


def record_answer(service, sql, login="ana", channel="C1", votes=()):
    answers = AnswerStore(service.knowledge_base.team_store)
    answer_id = answers.add(
        StoredAnswer(channel, "1", "1", "U1", "complaints so far", "answered", "", sql, "", "", "", login)
    )
    for voter, verdict in enumerate(votes):
        FeedbackStore(service.team_db).rate(answer_id, f"U{voter}", verdict)


@pytest.fixture
def teams(serve, jsonl):
    script = "".join(f"CREATE TABLE {table} (id);" for tables in TEAMS.values() for table in tables)
    channels = {"C9": {"people": ["blue0", "blue1", "red0"], "tables": []}, "ops": {"tables": ["green_events"]}}
    service = serve(script, channels=channels, logins={"U7": "green2"})
    log = [
        {"sql": f"SELECT id FROM {table}", "user": f"{team}{person}"}
        for team, tables in TEAMS.items()
        for table in tables
        for person in range(3)
    ]
    service.knowledge_base.import_files([jsonl("log", *log)])
    return service


def test_the_asker_or_else_the_channel_picks_between_similar_tables(teams):
    def first(question, login, channel=""):
        return found(question, teams.open_view(teams.identify_local_user(login=login, channel=channel)))[0]

    record_answer(teams, "", "red2", "C5")
    assert [first("events", f"{team}1") for team in TEAMS] == [f"{team}_events" for team in TEAMS]
    assert first("events", "Green1@example.com") == "green_events"
    assert (first("events", "stranger", "#ops"), first("events", "stranger", "C5")) == ("green_events", "red_events")
    assert set(found("events", teams.open_view(teams.identify_local_user(login="stranger", channel="C9")), 2)) == {
        "blue_events",
        "red_events",
    }
    assert first("onlyblue", "red1") == "blue_onlyblue"


def test_find_takes_as_and_channel(teams, askwell, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", teams.settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(teams.knowledge_base.folder))
    monkeypatch.setenv("ASKWELL_LOGINS", '{"U7": "green2"}')
    monkeypatch.setenv("ASKWELL_CHANNELS", '{"ops": {"people": ["red0"]}}')
    replies = [askwell("find", "events", "--json", *words).stdout for words in (["--as", "U7"], ["--channel", "ops"])]
    assert [json.loads(reply)["tables"][0]["name"] for reply in replies] == ["green_events", "red_events"]


def test_shards_are_one_hit_and_each_can_be_queried(serve, jsonl):
    days = ["20221231", "20230101", "20230102", "20240101"]
    script = "".join(f"CREATE TABLE events_{day} (kind TEXT);" for day in days)
    service = serve(script + "CREATE TABLE address1 (kind); CREATE TABLE address2 (kind)")
    service.knowledge_base.import_files([jsonl("docs", {"table": "events_20221231", "description": "Clicks"})])
    view = service.open_view()
    assert (found("clicks", view, 1), found("events in 2023", view, 1)) == (["events_20240101"], ["events_20230102"])
    assert len(found("kind", view)) == 3
    assert "One of 4 tables with like columns: events_20221231," in prompt_context.format_schema(
        view.find_table("events_20230101"), view
    )
    narrow = service.knowledge_base.open_view(Policy.from_grants(Grant(("main.events_2022*",))))
    assert found("events", narrow) == ["events_20221231"]
    assert "2024" not in prompt_context.format_metadata(narrow.find_table("events_20221231"), narrow)


def test_a_bridge_table_comes_along_without_declared_keys(serve):
    view = serve(
        """CREATE TABLE actor (actor_key, surname); CREATE TABLE film (film_key, title);
        CREATE TABLE zz (a_key, b_key);
        CREATE TABLE cast_list (actor_key, film_key); CREATE TABLE other (x)"""
    ).open_view()
    assert found("surname and title", view, 3)[2] == "cast_list"


def test_names_without_separators_are_split_by_the_catalogs_own_words(serve):
    view = serve("CREATE TABLE salesterritory (x); CREATE TABLE a (sales, territory, b, c, d)").open_view()
    assert found("territory", view, 1) == ["salesterritory"]


def test_certified_tables_rank_first_and_deprecated_ones_last(serve, jsonl, tmp_path):
    service = serve("CREATE TABLE sales_a (x); CREATE TABLE sales_b (x); CREATE TABLE sales_c (x)")
    (tmp_path / "docs.csv").write_text(
        "table,description,Owner,Certified,Deprecated\nsales_a,,,no,yes\nsales_c,,Finance,x,\n"
    )
    service.knowledge_base.import_files([tmp_path / "docs.csv"])
    view = service.open_view()
    assert found("sales", view) == ["sales_c", "sales_b", "sales_a"]
    assert (
        prompt_context.format_metadata(view.find_table("sales_c"), view)
        == "sales_c: Certified. (generated) Holds x. Owner: Finance. Rows: 0."
    )
    with pytest.raises(SetupError, match="line 1: “maybe” under certified"):
        service.knowledge_base.import_files(
            [jsonl("bad", {"table": "sales_a", "description": "x", "certified": "maybe"})]
        )


def test_profiles_reach_the_writer(governed):
    view = governed.open_view()
    schema = prompt_context.format_schema(view.find_table("sales"), view)
    assert all(
        part in schema for part in ("From 25 to 16000", '["A+", "A-"] | NULL in 50%', "From 2024-01-31 to 2024-04-01")
    )
    assert "Rows: 6. Data through 2024-04-01." in prompt_context.format_metadata(view.find_table("sales"), view)
    assert view.find_table("sales").profiles["ship_to"].top[0] == "DE"


def test_a_wide_table_is_narrowed_by_words_and_past_use(serve, jsonl):
    service = serve(f"CREATE TABLE wide ({', '.join(f'filler_{index}' for index in range(300))}, favourite, churnRisk)")
    service.knowledge_base.import_files(
        [jsonl("log", {"sql": "WITH w AS (SELECT * FROM wide) SELECT favourite FROM w"})]
    )
    assert search_columns("risk of churn", service.open_view().find_table("wide"), 2) == {"churnrisk", "favourite"}


def test_a_dashboard_that_moves_its_dates_counts_once(service, jsonl):
    runs = (
        {"sql": f"SELECT id FROM orders WHERE placed_on = '2024-01-{day}'", "user": "board"} for day in range(10, 30)
    )
    service.knowledge_base.import_files([jsonl("log", *runs)])
    assert (service.open_view().find_table("orders").queries, service.open_view().graph.real_example_count) == (1, 1)


def test_only_helpful_answers_become_history(service):
    for table, votes in {"tickets": ["helpful"], "products": ["helpful", "wrong"], "salaries": []}.items():
        record_answer(service, f"SELECT count(*) FROM {table}", votes=votes)
    view = service.open_view()
    assert [view.find_table(name).queries for name in ("tickets", "products", "salaries")] == [1, 0, 0]
    assert found("complaints", view)[0] == "tickets"


def test_a_cold_start_has_examples_that_run_and_real_ones_outrank_them(serve, jsonl):
    service = serve(store.SCRIPT.replace("(6, 77,", "(6, 1,"))
    view = service.open_view()
    synthetic = search_examples("sales by band", view, 5)
    assert (synthetic[0].synthetic, synthetic[0].tables) == (True, ["sales", "bands"])
    assert all(view.run(example.sql).rows for example in synthetic)
    assert view.graph.has_only_synthetic_history
    assert view.graph.list_cluster_mates(view.find_table("sales").id)
    assert view.find_table("sales").queries == 0
    service.knowledge_base.import_files([jsonl("log", {"question": "every band", "sql": "SELECT * FROM bands"})])
    service.knowledge_base.build()
    examples = search_examples("sales by band", service.open_view(), 2)
    assert [example.synthetic for example in examples] == [False, True]


def test_examples_prefer_the_verified_and_the_tables_at_hand(service, jsonl):
    log = [
        {"question": "monthly figures", "sql": f"SELECT 1 FROM {table}"} for table in ("orders", "tickets", "products")
    ]
    log[1]["verified_by"] = "ana"
    service.knowledge_base.import_files([jsonl("log", *log)])
    firsts = [
        search_examples("monthly figures", service.open_view(), 1, tables)[0].tables for tables in ([], ["products"])
    ]
    assert firsts == [["tickets"], ["products"]]


def test_jargon_is_mined_from_docs_and_yields_to_the_teams_own(keyed, api, jsonl):
    text = "The sum. Note: a big spender refers to total > 50; each value refers to euros. AOV stands for average order"
    keyed.knowledge_base.import_files([jsonl("docs", {"table": "orders", "column": "total", "description": text})])
    view = keyed.open_view()
    mined = find_mined_definitions("each value of Big Spenders", view)
    assert [(entry.term, entry.meaning) for entry in mined] == [("big spender", "total > 50")]
    api.script(*written("SELECT 1", definitions_used=["big spender"]))
    assert keyed.answer(Question("list big spenders", intent="write")).definitions[0].author == "orders.total"
    assert "AOV (" not in text_of(api.requests[0])
    definitions.save_definition("big spender", "total > 500", "Bo", "", view)
    assert find_mined_definitions("big spenders", view) == []


@pytest.mark.parametrize(("hidden", "terms"), [("TOTAL", []), ("status", ["big spender"])])
def test_jargon_is_hidden_with_the_column_that_defines_it(service, jsonl, hidden, terms):
    docs = jsonl("docs", {"table": "orders", "column": "total", "description": "A big spender means over 50."})
    service.knowledge_base.import_files([docs])
    view = service.knowledge_base.open_view(Policy.from_grants(Grant(hidden=(hidden,))))
    assert [entry.term for entry in find_mined_definitions("big spenders", view)] == terms


def test_two_teams_define_one_term_and_the_channel_decides_or_the_bot_asks(keyed, api):
    def teach(meaning, author, channel):
        return definitions.save_definition(
            "whale", meaning, author, "", keyed.open_view(keyed.identify_local_user(login="", channel=channel))
        ).details[1:]

    def meanings_used(text, channel):
        api.script(*written("SELECT 1"))
        answer = keyed.answer(Question(text, intent="write"), keyed.identify_local_user(login="", channel=channel))
        return [entry.meaning for entry in answer.definitions]

    teach("spends most", "Bo", "C1")
    assert meanings_used("list whales", "C2") == ["spends most"]
    assert any(line.startswith("Another channel keeps") for line in teach("complains most", "Cy", "C2"))
    assert (meanings_used("list whales", "C1"), meanings_used("list whales", "C2")) == (
        ["spends most"],
        ["complains most"],
    )
    asked = keyed.answer(Question("list whales", intent="write"), keyed.identify_local_user(login="", channel="C3"))
    assert asked.status == "clarify"
    assert [meanings_used(suggestion.question, "C3") for suggestion in asked.suggestions] == [
        ["spends most"],
        ["complains most"],
    ]
    assert sum(line.startswith("It replaces") for line in teach("one meaning for all", "Di", "")) == 2
    assert meanings_used("list whales", "C1") == ["one meaning for all"]


def test_imported_jargon_may_differ_by_channel(shop_settings, jsonl, askwell):
    terms = [{"term": "lead", "meaning": f"in {channel}", "channel": channel} for channel in ("C1", "C2")]
    askwell("import", jsonl("terms", *terms))
    assert askwell("define", "lead", "--channel", "C1").stdout.startswith("lead: in C1")
    askwell("define", "lead", "--channel", "C1", "--remove")
    assert [entry.meaning for entry in Service(Settings()).open_view().list_definitions()] == ["in C2"]
