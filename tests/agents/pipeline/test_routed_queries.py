"""The metric queries that a model fills in: the router's, and those of the tool."""

import pytest

from agents.core.question import Question
from agents.pipeline.dropped_words import drops_number_or_negation
from agents.tools.metric_tools import MetricTools
from kg.semantic.query import MetricQuery
from tests.fakes.messages_api import call, say
from tests.fakes.replies import qa


def threshold(value, operator=">"):
    return {"thresholds": [{"metric": "revenue", "operator": operator, "value": value}]}


def without(*values):
    return {"conditions": [{"dimension": "country", "operator": "is_not", "values": list(values)}]}


def routed(intent, request=None):
    return say({"intent": intent, "question": "", "reply": "", "request": request, "unplaced": [], "assumptions": []})


@pytest.mark.parametrize(
    ("text", "fields", "drops"),
    [
        ("top 5 in 2025", {"period": "2025"}, True),
        ("top five", {"limit": 3}, True),
        ("top five in the last two weeks", {"limit": 5, "period": "last 2 weeks"}, False),
        ("over 1.5 million", threshold(1_500_000), False),
        ("over $5,000", threshold(50), False),
        ("over 60k", threshold(60), True),
        ("margin over 42%", threshold(0.42), False),
        ("7-day average, Q3 vs Q1", {"rolling": 7, "period": "Q3", "compare_to": "Q1"}, False),
        ("Q3 vs Q1", {"period": "Q3", "compare": True}, True),
        ("no more than 10", threshold(10, "<="), False),
        ("with no revenue", threshold(0, "="), False),
        ("apart from France", {}, True),
        ("not France and not Spain", without("France", "Spain"), False),
        ("outside France, without tests", without("France"), True),
        ("that weren't cancelled", {"filters": ["not_cancelled"]}, False),
    ],
)
def test_a_dropped_number_or_negation_is_noticed(text, fields, drops):
    assert drops_number_or_negation(MetricQuery(metrics=["revenue"], **fields), text) == drops


def test_the_router_can_fill_in_transforms(key, api, own_store):
    request = {"metrics": ["revenue"], "period": "March 2024", "compare": True, "compare_to": "January 2024"}
    api.script(routed("write", request))
    answer = own_store().answer(Question("did the till ring louder in March 2024 than in January 2024"))
    assert (answer.trust, answer.result.rows[0][:3]) == ("governed", [80, 10.5, 69.5])


def test_the_tools_schema_passes_the_api_beside_the_others(key, api, own_store):
    request = {"metrics": ["revenue"], "dimensions": ["size"], "period": "February 2024", "share": {}}
    api.script(routed("qa"), call("query_metrics", request=request), qa("Mostly large ones."))
    assert own_store().answer(Question("which kind matters more to us, and how so")).summary == "Mostly large ones."
    [result] = api.requests[-1]["messages"][-1]["content"]
    assert (result["is_error"], '["large", 40' in result["content"]) == (False, True)


def test_the_tool_names_both_periods_of_a_comparison(governed):
    request = MetricQuery(metrics=["revenue"], period="March 2024", compare=True, compare_to="January 2024")
    output = MetricTools(governed.open_view(), governed.calendar()).query_metrics(request)
    assert "Period: 2024-03-01 to 2024-03-31, against 2024-01-01 to 2024-01-31" in output
