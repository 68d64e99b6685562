"""Step 3: the writer runs queries, sees their results, and words the answer."""

import pytest

from agents.core.question import Question
from bot.app import definitions
from tests.fakes.messages_api import call, calls, fail, text_of
from tests.fakes.replies import doubt, findings, section, worded, written

ALL = "SELECT count(*) AS orders FROM orders"
REAL = f"{ALL} WHERE NOT is_test"
BY_COUNTRY = "SELECT country, count(*) AS customers FROM customers GROUP BY 1 ORDER BY 1"
INFLATED = "SELECT sum(o.total) AS total FROM orders o JOIN order_lines l ON l.order_id = o.id"
TESTS_COUNT = "I counted test orders too."
WITHOUT_TESTS = ("Without tests", "How many orders are not tests?")


def write(service, text="orders, counted somehow"):
    return service.answer(Question(text, intent="write"))


def runs(*queries):
    return calls(*(("run_sql", {"sql": sql}) for sql in queries))


def metrics(*names, explain_change=False, **request):
    return "query_metrics", {"request": {"metrics": list(names), **request}, "explain_change": explain_change}


def last_results(api):
    return text_of({"messages": api.requests[-1]["messages"][-1:]})


def codes(answer, severity="warning"):
    return [issue.code for issue in answer.issues if issue.severity == severity]


def test_it_sees_its_result_and_words_the_answer_in_two_calls(keyed, api):
    api.script(*written(BY_COUNTRY, "Germany has 2 customers.", "Counts by country.", "Customers by country"))
    answer = write(keyed)
    assert '["Germany", 2]' in last_results(api)
    assert (answer.text, answer.trust, answer.usage.model_calls) == ("Germany has 2 customers.", "generated", 2)
    assert (answer.query.subject, answer.query.explanation) == ("Customers by country", "Counts by country.")


def test_a_probe_is_no_part_of_the_answer(keyed, api):
    api.script(runs("SELECT DISTINCT is_test FROM orders", REAL), worded("There are 3.", [section(2)]))
    answer = write(keyed)
    assert (len(answer.sections), answer.result.rows) == (1, [[3]])


def test_a_metric_query_is_governed_and_says_what_was_computed(own_store, key, api):
    api.script(calls(metrics("revenue")), worded("We took 150.75.", [section(1, "Profit")]))
    answer = write(own_store(), "what did the till ring up, all told")
    assert (answer.trust, answer.result.rows, answer.query.metric_query.metrics) == (
        "governed",
        [[150.75]],
        ["revenue"],
    )
    assert answer.assumptions[0] == "Computed as: Revenue (all time)."


def test_without_rows_the_template_words_the_answer(serve, key, api):
    service = serve("CREATE TABLE pay (amount INT); INSERT INTO pay VALUES (77777)", share_values=False)
    api.script(*written("SELECT max(amount) AS highest FROM pay", "It is 5."))
    assert write(service, "best paid, somehow").summary == "Highest: 77,777"
    assert "77777" not in str(api.requests)


def test_the_researcher_resolves_an_invented_name(keyed, api):
    api.script(
        runs("SELECT sum(turnover) FROM orders"),
        findings("turnover", "orders", "total", advice="Use orders.total."),
        *written("SELECT sum(total) AS total FROM orders"),
    )
    answer = write(keyed)
    assert "Use orders.total." in text_of(api.requests[2])
    assert (answer.result.rows, answer.repairs) == ([[1000]], 1)


def test_a_note_on_a_table_that_it_reads_reaches_it(keyed, api):
    definitions.save_definition("orders", "exclude test orders", "Bo", "", keyed.open_view())
    api.script(*written(REAL, definitions_used=["orders"]))
    assert [definition.author for definition in write(keyed, "count the purchases").definitions] == ["Bo"]
    assert "exclude test orders" in text_of(api.requests[-1])


def test_it_cannot_write(keyed, api):
    api.script(runs("DELETE FROM orders"), *written(ALL))
    assert write(keyed).result.rows == [[4]]
    assert api.requests[1]["messages"][-1]["content"][0]["is_error"]


@pytest.mark.parametrize(("outcome", "status"), [("clarify", "clarify"), ("cannot_answer", "declined")])
def test_a_reply_without_a_query_states_no_figure(keyed, api, outcome, status):
    api.script(worded("No table has visits. There were about 4,000.", outcome=outcome, suggestions=[WITHOUT_TESTS]))
    answer = write(keyed)
    assert (answer.status, answer.suggestions[0].label) == (status, "Without tests")
    assert answer.summary == "No table has visits. I left out a figure here that no query gave."


def test_a_doubt_opens_the_answer_and_offers_the_other_reading(keyed, api):
    unsure = doubt(TESTS_COUNT, WITHOUT_TESTS, other_query=2)
    api.script(runs(ALL, REAL), worded("There are 4.", [section(1)], doubt=unsure, suggestions=[("More", "More?")]))
    answer = write(keyed)
    assert answer.text.splitlines() == [TESTS_COUNT, "With the other reading, orders would be 3.", "There are 4."]
    assert (codes(answer), [offer.label for offer in answer.suggestions]) == (["doubt"], ["Without tests", "More"])


@pytest.mark.parametrize(
    ("other", "is_negligible"),
    [
        ("1000 AS worth, 4 AS n", True),
        ("998 AS worth, 4 AS n", True),
        ("990 AS worth, 4 AS n", False),
        ("1000 AS worth, 3 AS n", False),
    ],
)
def test_a_doubt_that_hardly_moves_the_figures_is_an_assumption(keyed, api, other, is_negligible):
    reply = worded("", [section(1)], doubt=doubt(TESTS_COUNT, other_query=2))
    api.script(runs("SELECT sum(total) AS worth, count(*) AS n FROM orders", f"SELECT {other}"), reply)
    answer = write(keyed)
    assert (not answer.doubt, TESTS_COUNT in " ".join(answer.assumptions)) == (is_negligible, is_negligible)


def test_a_doubt_states_no_figure_of_its_own(keyed, api):
    ran, reply = written(ALL, "There are 4.", doubt=doubt("Another 2,500 orders may be missing."))
    api.script(ran, reply, reply)
    answer = write(keyed)
    assert answer.doubt.message == "Another (figure left out) orders may be missing."


def test_an_answered_warning_starts_no_exploration_and_a_measured_fault_stays_a_warning(keyed, api):
    answered = [{"code": "inflated_total", "why": "Each line counts."}]
    api.script(*written(INFLATED, answered_warnings=answered))
    answer = write(keyed)
    assert "[inflated_total]" in last_results(api)
    assert (codes(answer), answer.usage.model_calls) == (["inflated_total"], 2)


def test_an_answered_guess_at_intent_becomes_a_note(keyed, api):
    api.script(*written(BY_COUNTRY, answered_warnings=[{"code": "ignored_value", "why": "All countries are asked."}]))
    answer = write(keyed, "customers in Brazil next to everywhere else")
    assert (codes(answer), codes(answer, "note")) == ([], ["ignored_value"])


def test_an_analysis_has_a_label_for_each_section_and_shows_the_weakest(own_store, key, api):
    api.script(
        calls(metrics("revenue"), ("run_sql", {"sql": "SELECT grade, count(*) AS n FROM sales GROUP BY 1 ORDER BY 2"})),
        worded(
            "Revenue is 150.75, and 3 sales have no grade.",
            [section(1, finding="Revenue is 150.75."), section(2, "Sales by grade", "3 have none.")],
        ),
    )
    answer = write(own_store(), "how are we doing, and are sales graded")
    assert ([query.trust for query in answer.queries], answer.trust) == (["governed", "generated"], "generated")
    assert [part.text for part in answer.sections] == [
        "Revenue (all time)\nRevenue is 150.75.",
        "Sales by grade\n3 have none.",
    ]


def test_a_number_from_a_probe_is_sent_back_and_then_left_out(keyed, api):
    reply = worded("There are 4 orders. They are worth 1,000.", [section(1)])
    api.script(runs(ALL, "SELECT sum(total) FROM orders"), reply, reply)
    assert write(keyed).summary == "There are 4 orders."
    assert "No section's result holds these numbers, or not for the rows named: 1,000." in last_results(api)


def test_the_summary_may_name_a_bound_of_its_query(keyed, api):
    api.script(*written(f"{ALL} WHERE total >= 25", "3 orders are of 25 or more."))
    assert write(keyed).summary == "3 orders are of 25 or more."


def test_another_order_of_the_same_rows_is_another_answer(keyed, api):
    unsure = doubt("I sorted by name.", other_query=2)
    api.script(runs(BY_COUNTRY, f"{BY_COUNTRY} DESC"), worded("Brazil is first.", [section(1)], doubt=unsure))
    assert write(keyed).doubt.message.endswith("The other reading changes which row comes first.")


def test_words_on_a_missing_section_are_not_shown(keyed, api):
    reply = worded("Mostly new customers, as the second table shows.", [section(1), section(7)])
    api.script(runs(ALL), reply, reply)
    assert write(keyed).summary == "Orders: 4"


def test_a_change_by_an_unknown_dimension_is_an_error_to_mend(own_store, key, api):
    change = metrics("revenue", explain_change=True, dimensions=["sales.tier"], period="March 2024")
    api.script(calls(change), worded("Sales have no tier.", outcome="cannot_answer"))
    write(own_store(), "what moved the till, tier-wise")
    assert api.requests[-1]["messages"][-1]["content"][0]["is_error"]


def test_a_ranking_is_not_led_by_the_rows_with_no_value(own_store, key, api):
    api.script(calls(metrics("revenue", dimensions=["sales.grade"], order="highest")), worded("", [section(1)]))
    assert "leaving out the rows with no value, A+ is highest" in write(own_store(), "which mark rings most").summary


def test_a_faulty_reply_that_cannot_be_mended_keeps_its_result(keyed, api):
    api.script(*written(ALL, "There are 44."), fail(400))
    assert write(keyed).summary == "Orders: 4"


def test_a_reply_that_names_no_query_is_sent_back(keyed, api):
    api.script(worded("There are 4.", [section(1)]), call("run_sql", sql=ALL), worded("There are 4.", [section(1)]))
    assert write(keyed).result.rows == [[4]]
    assert "There is no query 1." in text_of(api.requests[1])


def test_an_outage_does_not_stop_what_runs_without_a_key(keyed, api, jsonl):
    verified = {"question": "How many orders do we have?", "sql": ALL, "verified_by": "ana"}
    keyed.knowledge_base.import_files([jsonl("verified", verified)])
    definitions.save_definition("orders", "exclude test orders", "Bo", "", keyed.open_view())
    api.otherwise = fail(529, retry_after=0)
    answer = keyed.answer(Question(verified["question"]))
    assert (answer.result.rows, answer.trust) == ([[4]], "verified")
    assert [issue.code for issue in answer.issues] == ["newer_definition", "model_unavailable"]
    assert write(keyed, "who buys tents on rainy days").status == "failed"
