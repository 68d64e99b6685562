"""Kinds of input that broke similar products, from the question to the answer."""

from decimal import Decimal

from agents.core.question import Question
from bot.store.answers import AnswerStore, StoredAnswer
from tests.fakes.messages_api import fail, text_of
from tests.fakes.replies import draft, summary

INFLATED = "SELECT sum(o.total) AS total FROM orders o JOIN order_lines l ON l.order_id = o.id"


def write(service, text):
    return service.answer(Question(text, intent="write", effort="quick"))


def test_an_inflated_sum_is_sent_back_and_repaired(keyed, api):
    api.script(
        draft(INFLATED), draft("SELECT sum(total) AS total FROM orders WHERE id IN (SELECT order_id FROM order_lines)")
    )
    answer = write(keyed, "worth of orders with lines")
    assert (answer.result.rows, answer.issues) == ([[100]], [])
    assert "counts a row of `orders` more than once" in text_of(api.requests[1])


def test_a_warning_that_remains_is_shown_with_the_answer(keyed, api):
    for second in (draft(INFLATED), draft("SELECT nope FROM orders"), fail(400)):
        api.script(draft(INFLATED), second)
        answer = write(keyed, "worth of orders with lines")
        assert (answer.result.rows, [issue.code for issue in answer.issues]) == ([[110]], ["inflated_total"])


def test_fix_gives_the_warnings_of_a_query_that_runs(service):
    answer = service.answer(Question(INFLATED.replace("total)", "totl)"), intent="fix"))
    assert (answer.sql, answer.summary) == (INFLATED, "The query runs now, but its result may be wrong.")
    assert answer.changes == ["`totl` → `total`: the only column with so close a name"]


def test_an_answer_over_time_says_how_recent_its_data_is(governed):
    note, doubt = governed.answer(Question("revenue in 2024")).issues
    assert doubt.code == "partly_covered"
    assert note.message == "When I last checked the data, sales.sold_at ran through 2024-04-01."


def test_planned_dates_say_nothing_of_how_recent_data_is(serve, key, api):
    service = serve("CREATE TABLE shops (opens_on DATE); INSERT INTO shops VALUES ('2020-01-01'), ('2999-01-01')")
    api.script(draft("SELECT min(opens_on) AS earliest FROM shops"))
    assert write(service, "dump the earliest").issues == []


def test_odd_names_are_quoted_in_profiles_prompts_and_metrics(serve, key, api):
    script = """CREATE TABLE "注文" ("金額" INT, "7d_users" INT, "geo.city" TEXT, "город" TEXT);
        COMMENT ON COLUMN "注文"."город" IS 'Город заказа';
        INSERT INTO "注文" VALUES (5, 1, 'Zürich', '東京'), (7, 2, 'Bern', '東京')"""
    service = serve(script, "duckdb")
    api.script(draft('SELECT "geo.city", "金額" FROM "注文"'), summary("Bern: 7."))
    assert write(service, "注文の金額").result.columns == ["geo.city", "金額"]
    assert '"город" VARCHAR, -- Город заказа' in text_of(api.requests[0])
    assert '[5, 1, "Zürich", "東京"]' in text_of(api.requests[0])
    assert write(service, "sum of 注文 金額 by geo city").result.rows == [["Bern", 7], ["Zürich", 5]]


def test_bytes_and_bad_times_stop_nothing_and_stay_out_of_prompts(serve, key, api):
    script = """CREATE TABLE staff (id INTEGER PRIMARY KEY, badge BLOB, seen TIMESTAMP);
        INSERT INTO staff VALUES (1, x'80FF00', 1700000000.5), (2, NULL, 'n/a')"""
    service = serve(script)
    assert write(service, "how many staff?").result.rows == [[2]]
    api.script(draft("SELECT badge, seen FROM staff"), summary("Two rows."))
    write(service, "dump staff")
    assert '["(3 bytes)", 1700000000.5]' in text_of(api.requests[1])


def test_twin_tables_in_two_schemas_keep_their_full_names(serve, key, api):
    service = serve(
        "CREATE SCHEMA eu; CREATE SCHEMA us; CREATE TABLE eu.refunds (a INT); CREATE TABLE us.refunds (a INT)", "duckdb"
    )
    api.script(draft("SELECT 1 AS one FROM eu.refunds"))
    assert write(service, "dump refunds").tables == ["eu.refunds"]
    assert all(f"CREATE TABLE {schema}.refunds" in text_of(api.requests[0]) for schema in ("eu", "us"))


def test_exact_digits_reach_the_message_and_the_stored_turn(serve, key, api):
    service = serve("CREATE TABLE t (price NUMERIC(12, 2)); INSERT INTO t VALUES (1234567890.10)", "duckdb")
    api.script(draft("SELECT price FROM t"))
    answer = write(service, "list the price")
    assert (answer.result.rows, answer.summary) == ([[Decimal("1234567890.10")]], "Price: 1,234,567,890.10")
    turns = AnswerStore(service.knowledge_base.team_store)
    assert (
        turns.get(turns.add(StoredAnswer("C1", "1", "1", "U1", "", "", answer.summary, "", "", "", "", ""))).text
        == answer.summary
    )
