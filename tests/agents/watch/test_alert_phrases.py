import pytest

from agents.watch.alerts.phrases import read_alert_request


@pytest.mark.parametrize(
    ("said", "audience", "subject", "condition"),
    [
        ("Tell me if daily revenue drops below 3,000.", "me", "daily revenue", "below 3,000"),
        ("alert this channel when refunds are unusual", "channel", "refunds", "unusual"),
        ("let me know when weekly orders in Brooklyn go above 500", "me", "weekly orders in brooklyn", "above 500"),
        ("tell me if this falls by more than 20%", "me", "this", "a fall of more than 20% from the day before"),
        (
            "can you ping me if orders drop 10% or more please?",
            "me",
            "orders",
            "a fall of at least 10% from the day before",
        ),
        (
            "notify us if it's up 5% week over week",
            "channel",
            "it",
            "a rise of at least 5% from the same day a week before",
        ),
        ("if revenue exceeds $1.5m in Queens, let us know", "channel", "revenue in queens", "above 1,500,000"),
        ("set an alert for revenue < 3k", "me", "revenue", "below 3,000"),
        ("alert me when orders>=40", "me", "orders", "at least 40"),
        ("warn me if orders hit zero", "me", "orders", "at most 0"),
        ("tell me when orders drop to 5", "me", "orders", "at most 5"),
        ("tell me when orders rise over 500", "me", "orders", "above 500"),
        ("tell me when orders rise by over 500", "me", "orders", "a rise of more than 500 from the day before"),
        ("tell me here if orders are 5 or fewer", "channel", "orders", "at most 5"),
        ("alert me if orders over 100 dollars drop below 5", "me", "orders over 100 dollars", "below 5"),
        ("alert me if we get fewer than 50 orders a day", "me", "orders", "below 50"),
        ("alert me if there are no orders", "me", "orders", "at most 0"),
        ("watch refunds and tell me if they spike", "me", "refunds", "unusually high"),
        ("alert me about anything unusual in refunds", "me", "refunds", "unusual"),
        ("alert me if refunds are higher than usual", "me", "refunds", "unusually high"),
    ],
)
def test_a_request_is_split_into_its_parts(said, audience, subject, condition):
    request = read_alert_request(said)
    request.trigger.look_back = request.trigger.look_back or "day"
    assert (request.audience, request.subject, request.trigger.describe("", "day")) == (audience, subject, condition)


@pytest.mark.parametrize(
    "said",
    [
        "tell me if revenue dropped last week",
        "tell me if revenue has fallen below 3,000",
        "tell me if revenue is up",
        "tell me if revenue is up 10%",
        "tell me when revenue was highest",
        "tell me if we have a refunds table",
        "let me know if you need anything",
        "alert volume by day",
        "alerts over 500 last week",
    ],
)
def test_a_question_is_no_alert(said):
    assert read_alert_request(said) is None


@pytest.mark.parametrize("condition", ["falls above 5", "drops below 3.000", "drops below 3,00", "is 5", "drops a lot"])
def test_an_unclear_condition_is_not_guessed(condition):
    assert read_alert_request(f"alert me if revenue {condition}").trigger is None
