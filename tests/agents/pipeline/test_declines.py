"""What a decline says and offers, and which agent gets a question that the grammar saw first."""

import random

import pytest

from agents.core.question import Question, ThreadMessage
from bot.app.definitions import save_definition


@pytest.mark.parametrize(
    ("text", "unknown", "nearest"),
    [
        ("revenue by planet in February 2024", "planet", {"metrics": ["revenue"], "period": "february 2024"}),
        ("revenue without vouchers by size", "vouchers", {"metrics": ["revenue"], "dimensions": ["sales.size"]}),
        ("nps by size in 2024", "nps", {"dimensions": ["sales.size"], "period": "2024"}),
    ],
)
def test_a_decline_names_the_word_and_keeps_the_rest(governed, text, unknown, nearest):
    answer = governed.answer(Question(text))
    assert answer.summary.startswith(f"I did not understand “{unknown}”.")
    assert answer.suggestions[0].query.metric_query.model_dump(include=set(nearest)) == nearest


@pytest.mark.parametrize("seed", range(3))
def test_every_offered_question_is_answered(governed, seed):
    dice = random.Random(seed)
    phrases = ["revenue", "returns", "by size", "by band", "in 2024", "in 2019", "top 2", "not", "vs", "Germany", "%"]
    offered = set()
    for _ in range(8):
        words = [*dice.sample(phrases, 3), "blorp"]
        dice.shuffle(words)
        offered |= {suggestion.question for suggestion in governed.answer(Question(" ".join(words))).suggestions}
    assert {governed.answer(Question(question)).status for question in offered} == {"answered"}


@pytest.mark.parametrize(("interface", "is_told"), [("terminal", True), ("mcp", False), ("chat", False)])
def test_only_the_operator_is_told_about_the_key(governed, interface, is_told):
    answer = governed.answer(Question("revenue by planet"), governed.identify_local_user(interface))
    assert ("ANTHROPIC_API_KEY" in answer.summary) == is_told


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("what does revenue mean?", "qa"),
        ("what do we mean by revenue", "qa"),
        ("how is revenue calculated?", "qa"),
        ("define revenue", "qa"),
        ("describe sales", "qa"),
        ("which table has revenue?", "find"),
        ("where can I get revenue", "find"),
        ("where do we see returns?", "find"),
        ("SELECT revenue FROM sales", "fix"),
        ("why does this fail: select count(*) from sale", "fix"),
    ],
)
def test_other_agents_get_their_questions_alone_and_in_a_thread(governed, text, intent):
    first = governed.answer(Question("returns in 2024"))
    answered = ThreadMessage("askwell", first.summary, first.sql, True, first.query.metric_query)
    for history in ((), (ThreadMessage("asker", first.question), answered)):
        assert governed.answer(Question(text, history=history)).intent == intent


def test_what_is_a_metric_gives_the_figure_and_the_definition(governed):
    answer = governed.answer(Question("what is revenue?"))
    assert (answer.result.rows, answer.definitions[0].meaning) == ([[150.75]], "Money taken.")


@pytest.mark.parametrize(
    ("meaning", "expected"),
    [
        ("revenue", "It works without a language model, as in “zeta”."),
        ("Berlin", "It works without a language model"),
        ("Berlin, Marion and Marlon", "It works without a language model"),
        ("customers with revenue over 50", "It works without a language model"),
        ("Berlin, Narnia and Mordor", "I found no stored value for “Narnia”, “Mordor”."),
        ("whoever complained twice", "Only a language model can apply it."),
    ],
)
def test_a_definition_says_whether_it_works_with_no_key(own_store, meaning, expected):
    reply = save_definition("zeta", meaning, "Bo", "", own_store().open_view())
    assert expected in " ".join(reply.details)
