"""Schedules, buttons, Verify and follow-ups on an answer with several sections or a doubt."""

from contextlib import closing

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from data.engines.sqlite import SqliteEngine
from data.errors import SetupError
from kg.semantic.query import MetricQuery
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import call, say, text_of
from tests.fakes.replies import doubt, section, worded
from tests.fixtures import shop, store
from tests.fixtures.clock import take_over_clock, wait_until_idle

QUESTION = "which band did best last month, and what drove it?"
POINT = "I took “best” to mean revenue."
NO_SLOTS = {"intent": "write", "question": "", "reply": "", "request": None, "unplaced": [], "assumptions": []}
BANDS = {"metrics": ["revenue"], "dimensions": ["bands.name"], "period": "last month", "order": "highest"}
OF_THE_BEST = {
    "metrics": ["sale count"],
    "period": "last month",
    "conditions": [{"dimension": "bands.name", "values": ["AC/DC"]}],
}
WHY = {"metrics": ["revenue"], "dimensions": ["bands.name"], "period": "last month"}
CITIES = "SELECT city, count(*) AS people FROM customers GROUP BY city ORDER BY city"
BY_COUNT = BANDS | {"metrics": ["sale count"]}
MORE_SALES = "INSERT INTO sales VALUES (7, 1, 2, 'DE', '2024-04-09 08:00:00', 1, 7000, 'A+');"


@pytest.fixture
def bot_settings(tmp_path):
    """AC/DC leads in February and March 2024, and Rock And Roll in April."""
    (tmp_path / "store").mkdir()
    url = shop.create(tmp_path / "store", script=store.SCRIPT + MORE_SALES)
    policies = {"people": {"users": ["*"], "ways": ["terminal"]}, "channels": {"channels": ["*"]}}
    return {"warehouse": url, "sources": [store.write(tmp_path)], "policies": policies, "stewards": ["U1"]}


@pytest.fixture(autouse=True)
def at(bot, monkeypatch):
    move_to = take_over_clock(bot, monkeypatch)
    move_to(3, 6)
    return move_to


@pytest.fixture
def posted(bot, slack):
    """Return the messages that a thread has gained since the last call."""
    seen = {}

    def read(thread):
        wait_until(lambda: len(slack.replies(thread)) > seen.get(thread, 0))
        wait_until_idle(bot)
        messages = slack.replies(thread)[seen.get(thread, 0) :]
        seen[thread] = len(slack.replies(thread))
        return messages

    return read


def join(messages):
    return "\n".join(map(visible_text, messages))


def run(query):
    if isinstance(query, str):
        return call("run_sql", sql=query)
    return call("query_metrics", request=MetricQuery(**query).model_dump(), explain_change=query is WHY)


@pytest.fixture
def analyse(slack, api, posted):
    """Ask for an analysis with a doubt. Return its thread and messages."""

    def ask(queries=(BANDS, OF_THE_BEST, CITIES), question=QUESTION):
        sections = [
            section(number, "Customers by city", "An old finding.", "It counts the people of each city.")
            for number in range(1, len(queries) + 1)
        ]
        unsure = doubt(POINT, ("By sales", "sale count by band last month"), len(queries) + 1)
        reply = worded("An old summary.", sections, doubt=unsure)
        api.script(say(NO_SLOTS), *map(run, [*queries, BY_COUNT]), reply)
        thread = slack.say(f"<@UBOT> {question}")
        messages = posted(thread)
        assert f"{POINT}\nThe other reading" in visible_text(messages[0])
        return thread, messages

    return ask


@pytest.fixture
def schedule(slack, posted):
    def set_in(thread, when="on the 1st of each month"):
        slack.say(f"send this {when}", thread=thread)
        return join(posted(thread))

    return set_in


@pytest.fixture
def verify(slack, posted):
    def submit(thread, messages, **inputs):
        slack.click(messages[-1], "Verify")
        form = slack.submit_and_wait(slack.wait_view(), inputs)
        if "Verify anyway" in str(form):
            form = slack.submit_and_wait(form, {})
        outcome = visible_text(form)
        if outcome.startswith("✅"):
            slack.wait_reply(thread)
        return outcome

    return submit


def test_a_schedule_runs_every_section_anew_and_says_which_value_is_fixed(analyse, schedule, posted, at):
    thread, _ = analyse()
    assert "Section 2 stays fixed on AC/DC" in schedule(thread)
    at(4, 1, 9)
    march = join(posted(None))
    assert march.startswith(f"⚠️ {POINT}\nRevenue by band")
    for part in ("Mar 2024", "80", "Customers by city: ", "This section stays fixed on AC/DC", "Governed", "Generated"):
        assert part in march
    for stale in ("An old", "Feb 2024", "other reading", "still about"):
        assert stale not in march
    at(5, 1, 9)
    april = join(posted(None))
    assert "The first section now has Rock And Roll at the top, but “Sale count" in april
    assert "is still about AC/DC" in april


def test_a_schedule_of_a_scheduled_post_remembers_the_fixed_value(analyse, schedule, posted, at, slack):
    schedule(analyse()[0])
    at(5, 1, 9)
    assert "Section 2 stays fixed on AC/DC" in schedule(posted(None)[0]["ts"], "every Monday")


@pytest.mark.parametrize(
    "frozen", ["SELECT count(*) AS n FROM sales WHERE sold_at >= '2024-02-11'", BY_COUNT | {"period": "February 2024"}]
)
def test_a_later_section_with_fixed_dates_is_neither_scheduled_nor_verified(analyse, schedule, verify, frozen):
    thread, messages = analyse([BANDS, frozen])
    assert "Section 2 has fixed dates for “last month”" in schedule(thread)
    assert "fixed dates" in verify(thread, messages)


def test_an_analysis_that_opens_with_a_change_keeps_it_when_verified(analyse, verify, posted, at, slack):
    verify(*analyse([WHY, OF_THE_BEST]))
    at(5, 6)
    again = join(posted(slack.say(f"<@UBOT> {QUESTION}")))
    assert all(part in again for part in ("Apr 2024", "highest contribution", "still about AC/DC"))
    assert again.count("When I last checked the data") == 1


def test_run_anyway_runs_the_section_that_was_held_back(analyse, schedule, posted, at, slack, monkeypatch):
    schedule(analyse()[0])
    monkeypatch.setattr(SqliteEngine, "estimate", lambda _, sql, seconds: 250e9 if "people" in sql else 1)
    at(5, 1, 9)
    held_back = posted(None)
    assert ("about 250 GB" in join(held_back), "Berlin" in join(held_back)) == (True, False)
    slack.click(held_back[-1], "Run it anyway")
    whole = join(posted(held_back[-1]["ts"]))
    for part in (POINT, "Apr 2024", "Customers by city: ", "Berlin", "Generated", "still about AC/DC"):
        assert part in whole


def test_a_later_section_that_the_channel_may_not_see_sends_all_by_dm(bot, analyse, schedule, posted, at, slack):
    thread, messages = analyse()
    schedule(thread)
    bot.settings.policies["channels"].hidden_columns = ["customers.city"]
    at(4, 1, 9)
    posts = posted(None)
    assert "as a direct message" in join(post for post in posts if post["channel"] == "C1")
    assert "city" not in join(post for post in posts if post["channel"] == "C1")
    assert "Berlin" in join(post for post in posts if post["channel"] != "C1")
    slack.click(messages[-1], "Get CSV")
    assert "may not see here" in join(posted(thread))


def test_each_section_has_a_csv_with_the_dates_that_were_shown(analyse, slack, at, bot):
    _, messages = analyse()
    charts = len(slack.files)
    at(5, 6)
    slack.click(messages[-1], "Get CSV")
    wait_until_idle(bot)
    files = slack.files[charts:]
    assert [file["content"].decode("utf-8-sig").splitlines()[1:] for file in files] == [
        ["AC/DC,40.0", "Rock And Roll,20.0"],
        ["1"],
        ["Berlin,1", "Marion,1", "Marlon,1", "São Paulo,1"],
    ]
    assert ("Feb 2024" in files[0]["title"], "Customers by city" in files[2]["title"]) == (True, True)


def test_explain_covers_every_section(analyse, slack, posted):
    thread, messages = analyse()
    slack.click(messages[-1], "Explain")
    explained = join(posted(thread))
    for part in ("1. Revenue by band", "2. Sale count", "3. Customers by city", "It counts the people of each city."):
        assert part in explained


def test_a_verified_analysis_is_answered_whole_and_travels_in_an_export(
    bot, bot_settings, analyse, verify, posted, slack, at, tmp_path
):
    assert "verified" in verify(*analyse())
    at(5, 6)
    again = join(posted(slack.say(f"<@UBOT> {QUESTION}")))
    assert (again.count("Verified by"), POINT in again, "An old" in again) == (3, False, False)
    assert all(part in again for part in ("Apr 2024", "Berlin", "still about AC/DC"))

    exported = tmp_path / "export.yml"
    text = "".join(bot.knowledge_base.export(without=[]))
    assert "format 2" in text
    with closing(Service(Settings(warehouse=bot_settings["warehouse"], home=tmp_path / "other"))) as other:
        exported.write_text(text.replace("choices:\n", "choices:\n          - 1\n"))
        with pytest.raises(SetupError, match="has changed since it was exported"):
            other.knowledge_base.import_files([exported])
        exported.write_text(text)
        other.knowledge_base.import_files([exported, *bot_settings["sources"]])
        other.calendar = bot.calendar
        assert [query.trust for query in other.answer(Question(QUESTION)).queries] == ["verified"] * 3


def test_a_steward_corrects_one_section_and_leaves_out_another(analyse, verify, bot):
    thread, messages = analyse()
    assert "no column" in verify(thread, messages, section3="SELECT town FROM customers")
    corrected = "SELECT count(*) AS people FROM customers"
    assert "People: 4" in verify(thread, messages, section2="", section3=corrected)
    first, second = bot.answer(Question(QUESTION)).queries
    assert (first.metric_query.period, second.sql, second.subject) == ("last month", corrected, "")


def test_a_verified_analysis_is_absent_for_those_who_may_not_see_one_section(analyse, verify, bot, slack, api, posted):
    verify(*analyse())
    for policy in bot.settings.policies.values():
        policy.hidden_columns = ["customers.city"]
    api.script(say(NO_SLOTS), worded("I cannot tell.", outcome="cannot_answer"))
    assert join(posted(slack.say(f"<@UBOT> {QUESTION}"))).startswith("I cannot tell.")


def test_the_grammar_edits_the_first_section_and_repeats_the_doubt_once(analyse, slack, posted):
    thread, _ = analyse()
    slack.say("and by week?", thread=thread)
    weekly = join(posted(thread))
    assert weekly.startswith(f"⚠️ This builds on an answer that left a point open: {POINT}\nRevenue by")
    assert "the first section of the analysis" in weekly
    slack.say("January 2024", thread=thread)
    assert join(posted(thread)).count("This builds on") == 1
    slack.say("what about sale count?", thread=thread)
    assert POINT not in join(posted(thread))


def test_the_model_sees_the_doubt_and_every_query_in_a_follow_up(analyse, slack, api, posted):
    thread, _ = analyse()
    api.script(say(NO_SLOTS), worded("I cannot tell.", outcome="cannot_answer"))
    slack.say("<@UBOT> redo the last table for newcomers", thread=thread)
    posted(thread)
    for request in api.requests[-2:]:
        assert all(part in text_of(request) for part in ("to mean revenue", CITIES, '"conditions"'))


def test_the_other_reading_needs_nothing_but_its_button(analyse, slack, posted, bot):
    thread, messages = analyse()
    bot.team_db.write("DELETE FROM turns", [])
    slack.click(messages[-1], "By sales")
    other = join(posted(thread))
    assert (other.startswith("Sale count by band"), POINT in other) == (True, False)


def test_five_large_sections_fit_slack(analyse, slack):
    columns = ", ".join(f"sales.cents + {number} AS {'long_' * 8}{number}" for number in range(18))
    rows = f"SELECT customers.email || '{'é' * 70}' || sales.id AS buyer, {columns} FROM sales CROSS JOIN customers"
    _, messages = analyse(
        [f"{rows} WHERE sales.cents > {number}" for number in range(5)], "tell me all about the buyers"
    )
    assert sum(block["type"] == "data_table" for message in messages for block in message["blocks"]) == 5
    assert len(slack.pictures) == 5
    slack.click(messages[-1], "Verify")
    assert sum(block["type"] == "input" for block in slack.wait_view()["blocks"]) == 6


def test_each_section_has_a_button_for_its_own_sql(analyse, slack):
    _, messages = analyse((CITIES + "\n" * 20 + "LIMIT 9", CITIES))
    [message] = messages
    assert "Dig deeper" not in str(message)
    slack.click(message, "Edit SQL", nth=1)
    assert slack.wait_view()["blocks"][0]["element"]["initial_value"] == CITIES


def test_a_sections_heading_stays_in_the_message_with_its_table(analyse, slack):
    slack.lacking_blocks = {"data_table"}
    _, messages = analyse((BANDS, CITIES))
    assert visible_text(messages[1]).startswith("Customers by city")
