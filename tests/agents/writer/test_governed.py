"""Step 2, from the words to the answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.core.question import Question, ThreadMessage
from bot.app import definitions
from kg.metric_questions.parser import parse_question
from tests.fakes.messages_api import call, say, text_of
from tests.fakes.replies import written
from tests.fixtures import shop, store


def ask(service, text, after=None):
    earlier = (
        (
            ThreadMessage("U1", after.question),
            ThreadMessage("askwell", after.summary, after.sql, True, after.query and after.query.metric_query),
        )
        if after
        else ()
    )
    return service.answer(Question(text, "U1", earlier))


def slots(request=None, unplaced=(), question=""):
    return say(
        {
            "intent": "write",
            "question": question,
            "reply": "",
            "request": request,
            "unplaced": list(unplaced),
            "assumptions": [],
        }
    )


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Hey, what was our turnover? Thanks!", "Revenue (all time): 150.75"),
        ("how many sales did we make in Q1 2024", "Sale count in Q1 2024: 4"),
        ("how many returns", "Return count (all time): 2"),
        ("returns", "Returns (all time): 12"),
        ("rps", "RPS (all time): 0.40"),
        (
            "revenue by band",
            "Revenue by band (all time): AC/DC is highest at 130.50 (86.6% of the total), then Rock And Roll at 20",
        ),
        ("top 1 bands by revenue", "Top band by revenue (all time): AC/DC, with 130.50"),
        (
            "monthly net revenue for acdc",
            "Net revenue by month where band is AC/DC (all time): "
            "from 10.50 in part of Jan 2024 to 68 in part of Mar 2024",
        ),
        ("Rock and Roll revenue", "Revenue where band is Rock And Roll (all time): 20"),
        ("revenue in berln or sao paulo", "Revenue where customer city is Berlin or São Paulo (all time): 70.50"),
        ("In 2024, how many large sales", "Sale count where size is large in 2024: 2"),
        ("how many early sales", "Sale count for early sales (all time): 2"),
        ("revenue with grade A-", "Revenue where grade is A- (all time): 20"),
        ("revenue and returns", "Revenue and returns (all time): revenue 150.75 and returns 12"),
        (
            "revenue in March 2024 vs the month before",
            "Revenue in March 2024 vs the month before (Mar 2024 against Feb 2024): 80, up 33.3% from 60",
        ),
    ],
)
def test_governed_questions_need_no_model(governed, question, text):
    answer = ask(governed, question)
    assert (answer.summary, answer.trust) == (text, "governed")
    for suggestion in answer.suggestions:
        followed = ask(governed, suggestion.question)
        assert followed.question == suggestion.question or followed.query.is_change_analysis
        pressed = governed.answer(Question("a button", intent="write", metric_question=suggestion.query))
        assert (pressed.summary, pressed.sql, pressed.trust) == (followed.summary, followed.sql, followed.trust)
    assert (
        parse_question(answer.question, governed.open_view(), governed.calendar()).metric_query
        == answer.query.metric_query
    )


@pytest.mark.parametrize(
    "question",
    [
        "revenue in Europe",
        "revenue %",
        "total RPS",
        "average revenue",
        "how many sales over 2000",
        "revenue from 2024",
        "revenue in Berlin and in Marion",
        "revenue in 2023 in 2024",
        "revenue by return",
        "revenue with grade A",
        "how many cancelled sales",
        "how many customers had a sale",
        "sum of sale cents",
        "customers by name",
        "target last week",
        "revenue in 2019",
    ],
)
def test_a_leftover_word_or_a_doubt_gives_no_number(governed, question):
    answer = ask(governed, question)
    assert (answer.status, answer.result) == ("declined", None)


@pytest.mark.parametrize(
    ("question", "readings"),
    [
        (
            "revenue in Austria",
            {"Revenue where destination is Austria": 20, "Revenue where customer country is Austria": 80},
        ),
        (
            "revenue in marilon",
            {"Revenue where customer city is Marion": 80, "Revenue where customer city is Marlon": None},
        ),
        ("revenue with destination Iceland", {"Revenue where destination is Ireland": 80}),
    ],
)
def test_two_paths_or_close_values_are_a_question_whose_readings_answer(governed, question, readings):
    asked = ask(governed, question)
    assert (asked.status, asked.result) == ("clarify", None)
    assert {
        reading.question: ask(governed, reading.question).result.rows[0][0] for reading in asked.suggestions
    } == readings


def test_the_answer_says_what_it_read_and_what_is_unfinished(governed):
    answer = ask(governed, "weekly revenue with destination germny since 2024")
    assert "since 2024 (including today)" in answer.summary
    assert answer.assumptions == ["“germny” is read as “Germany”.", "Each week is shown by its first day."]
    assert [(entry.term, entry.meaning, entry.author) for entry in answer.definitions] == [
        ("revenue", "Money taken.", "model.yml")
    ]
    assert "sales.sold_at ran from 2024-01-31 to 2024-04-01" in ask(governed, "revenue in 2019").summary


def test_follow_ups_edit_the_last_request(governed):
    answer = ask(governed, "revenue by band in 2024")
    seen = []
    for text in (
        "by size",
        "only Berlin",
        "and Marion?",
        "by week",
        "also by band",
        "what about sales",
        "and March 2024?",
    ):
        answer = ask(governed, text, answer)
        seen.append(answer.question)
    assert seen == [
        "Revenue by size in 2024",
        "Revenue by size where customer city is Berlin in 2024",
        "Revenue by size where customer city is Marion in 2024",
        "Revenue by week and size where customer city is Marion in 2024",
        "Revenue by week and size and band where customer city is Marion in 2024",
        "Sale count by week and size and band where customer city is Marion in 2024",
        "Sale count by week and size and band where customer city is Marion in March 2024",
    ]
    assert answer.result.rows == [["2024-02-26", "large", "AC/DC", 1]]
    assert ask(governed, "without rain", answer).status == "declined"


WORDS = """how many top 3 by in and or , revenue sales returns band size Berlin germny last month 2024 vs not the is
    where - ²"""


@pytest.mark.parametrize("governed", ["sqlite"], indirect=True)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8))
def test_any_words_give_an_answer_and_a_not_is_never_dropped(governed, words):
    answer = ask(governed, " ".join(words))
    assert answer.status != "failed"
    assert not (answer.sql and "not" in words) or "is not" in answer.question


def test_what_people_taught_since_outranks_the_model(own_store):
    service = own_store()
    definitions.save_definition("revenue", "with cancelled sales", "Bo", "", service.open_view())
    assert [issue.code for issue in ask(service, "revenue").issues] == ["newer_definition"]
    definitions.save_definition("large sale", "over 100 euros", "Bo", "", service.open_view())
    assert "“large sale” has a definition of its own" in ask(service, "how many large sales").summary
    definitions.save_definition("the south", "Marion, Marlon", "Bo", "", service.open_view())
    answer = ask(service, "how many sales in the south")
    assert (answer.result.rows, answer.definitions[0].author) == ([[1]], "Bo")


DRAFTED = """
CREATE TABLE Customer (CustomerId INTEGER PRIMARY KEY, Country TEXT, SignupDate DATE, AgentId INT);
CREATE TABLE Agent (AgentId INTEGER PRIMARY KEY, Country TEXT, Title TEXT, BirthDate DATE);
CREATE TABLE Invoice (InvoiceId INTEGER PRIMARY KEY, CustomerId INT,
    InvoiceDate TEXT, BillingCountry TEXT, Total REAL, Fee REAL);
CREATE TABLE Trip (TripId INTEGER PRIMARY KEY, FromCity TEXT, ToCity TEXT, TripDate DATE);
CREATE TABLE Events (id INTEGER, kind TEXT);
INSERT INTO Agent VALUES (1, 'Canada', 'Lead', '1980-01-01');
INSERT INTO Customer VALUES (1, 'Chile', '2023-01-01', 1), (2, 'Peru', '2023-01-01', 1);
INSERT INTO Invoice VALUES (1, 1, '2023-12-31 23:00:00', 'Chile', 1.5, 1), (2, 1, '2023-02-01', 'Peru', 2, 'n/a'),
    (3, 2, '2024-01-01', 'Peru', 4, 1);
INSERT INTO Trip VALUES (1, 'Lima', 'Quito', '01/02/2023');
INSERT INTO Events VALUES (1, 'a'), (1, 'b');
"""


@pytest.mark.parametrize(
    ("question", "outcome"),
    [
        ("how many invoices per country in 2023", [["Chile", 1], ["Peru", 1]]),
        ("number of invoices by customer country", [["Chile", 2], ["Peru", 1]]),
        ("invoices per year", [["2023", 2], ["2024", 1]]),
        ("sum of invoice total in Peru", [[6]]),
        ("maximum total", [[4]]),
        ("sum of invoice fee", "declined"),
        ("how many customers in Canada", "declined"),
        ("how many customers in 2023", "declined"),
        ("how many agents in 1980", "declined"),
        ("customers by title", "declined"),
        ("how many trips in 2023", "declined"),
        ("how many trips in Quito", [[1]]),
        ("how many trips from Quito", "declined"),
        ("how many events", "declined"),
    ],
)
def test_a_warehouse_never_seen_is_answered_from_a_draft(serve, question, outcome):
    answer = ask(serve(DRAFTED), question)
    assert (answer.result.rows if answer.result else answer.status) == outcome
    assert answer.trust == ("drafted" if answer.result else None)


TRAPS = """
CREATE TABLE signups (day DATE, channel TEXT, signups INT);
CREATE TABLE staff (emp_no INT, pay_month TEXT, dept TEXT);
CREATE TABLE airports (code TEXT PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE accounts (id INTEGER PRIMARY KEY, city TEXT, level TEXT);
CREATE TABLE parcels (
    id INTEGER PRIMARY KEY, account_id INT, origin TEXT REFERENCES airports, destination_country TEXT, status TEXT,
    created_at DATE, closed_at DATE, weight REAL, fee REAL);
CREATE TABLE payments (id INTEGER PRIMARY KEY, amount REAL, currency TEXT);
INSERT INTO signups VALUES ('2024-01-01', 'web', 50);
INSERT INTO staff VALUES (1, '2024-01', 'Sales'), (1, '2024-02', 'Sales');
INSERT INTO airports VALUES ('JFK', 'Kennedy', 'Boston');
INSERT INTO accounts VALUES (1, 'Boston', 'Engineer II');
INSERT INTO parcels VALUES (1, 1, 'JFK', 'Spain', 'closed', '2023-01-01', '2024-01-01', 2, 1);
INSERT INTO payments VALUES (1, 5, 'USD'), (2, 500, 'JPY');
"""


@pytest.mark.parametrize(
    ("question", "outcome"),
    [
        ("how many signups", "declined"),
        ("how many staff", "declined"),
        ("how many parcels from Spain", "declined"),
        ("how many closed parcels in 2023", "declined"),
        ("average parcel weight per account", "declined"),
        ("sum of payment amount", "declined"),
        ("how many parcels in Boston", "clarify"),
        ("how many Engineer III accounts", "clarify"),
        ("how many parcels where origin is JFK", [[1]]),
        ("payment amount by currency", [["JPY", 500], ["USD", 5]]),
    ],
)
def test_a_draft_knows_the_common_traps(serve, question, outcome):
    answer = ask(serve(TRAPS), question)
    assert (answer.result.rows if answer.result else answer.status) == outcome


@pytest.mark.parametrize("term", ["customer", "customers.country", "German customers"])
def test_what_people_taught_outranks_a_draft(service, term):
    question = "how many German customers" if " " in term else "how many customers"
    assert ask(service, "how many customers").trust == "drafted"
    definitions.save_definition(term, "only those who paid", "Bo", "", service.open_view())
    assert ask(service, question).status == "declined"


def test_a_draft_does_not_answer_in_doubt(serve, jsonl):
    service = serve(shop.SCRIPT + "CREATE TABLE dim_tickets (id INTEGER PRIMARY KEY)")
    service.knowledge_base.import_files([jsonl("docs", {"table": "products", "description": "Deprecated."})])
    statuses = [ask(service, f"how many {noun}").status for noun in ("products", "orders", "tickets")]
    assert statuses == ["declined", "declined", "clarify"]


def test_the_model_fills_the_slots_in_the_call_that_routes(own_store, key, api):
    excluded = {"dimension": "customers.city", "operator": "is_not", "values": ["berlin"]}
    api.script(slots({"metrics": ["revenue"], "conditions": [excluded]}))
    answer = ask(own_store(), "what did we take away from berlin")
    assert (answer.summary, answer.trust) == (
        "Revenue where customer city is not Berlin (all time): 120.25",
        "governed",
    )
    assert answer.usage.model_calls == 1
    assert "Rows with no city are counted." in answer.assumptions


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("revenue on rainy days", slots({"metrics": ["revenue"]}, ["rainy days"])),
        ("revenue, if Berlin is not to count", slots({"metrics": ["revenue"]})),
        ("revenue of sales over 30 euros", slots({"metrics": ["revenue"]})),
        (
            "revenue from Atlantis",
            slots({"metrics": ["revenue"], "conditions": [{"dimension": "customers.city", "values": ["Atlantis"]}]}),
        ),
        ("how much revenue is profit", slots({"metrics": ["profit"]})),
        ("median revenue in germny", slots()),
    ],
)
def test_slots_that_lose_something_go_to_the_writer_who_sees_the_metric(own_store, key, api, question, reply):
    api.script(reply, *written("SELECT 1 AS n"))
    assert ask(own_store(), question).trust == "generated"
    briefing = text_of(api.requests[1])
    assert "Money taken. Dated by sales.sold_at.\nSELECT CAST(SUM(sales.cents) AS REAL) / 100 AS revenue" in briefing
    assert ('germny: countries.name holds ["Germany"]' in briefing) == ("germny" in question)


def test_a_full_question_in_a_thread_is_read_with_it(own_store, key, api):
    service = own_store()
    api.script(slots(question="how many sales in Berlin"))
    assert ask(service, "how many sales did that take?", ask(service, "revenue in Berlin")).result.rows == [[2]]


def test_the_prompt_is_as_large_with_2000_metrics_as_with_20(own_store, key, api, tmp_path):
    sizes = []
    service = own_store()
    for count in (20, 2000):
        more = "".join(f"\n  - {{name: bonus {number:04}, formula: revenue + 1}}" for number in range(count))
        service.knowledge_base.import_files([store.write(tmp_path, store.MODEL + more)])
        service.knowledge_base.build()
        api.script(call("get_metric", name="bonus_0007"), slots({"metrics": ["bonus_0007"]}))
        assert ask(service, "the seventh bonus").result.rows == [[151.75]]
        sizes.append(len(str(api.requests[-2])))
    assert sizes[0] == sizes[1]
