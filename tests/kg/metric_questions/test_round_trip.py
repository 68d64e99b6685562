"""Random metric queries are put into words and read back; random words give a reading or none, and lose no negation."""

import random
from contextlib import suppress

import pytest

from kg.metric_questions.parser import parse_follow_up, parse_question
from kg.metric_questions.to_text import query_to_text
from kg.metric_questions.vocabulary import load_keywords
from kg.semantic.compiler import compile_query
from kg.semantic.query import Condition, MetricQuery, Records, Share, Threshold, Unanswerable

DIMENSIONS = ["visits.ward", "visits.kind", "clinics", "clinics.city", "patients.insurer", "metric_time.day_of_week"]
CONDITIONS = [
    Condition(dimension="visits.ward", values=["dental", "eyes"]),
    Condition(dimension="visits.kind", operator="is_not", values=["urgent"]),
    Condition(dimension="clinics.name", values=["Old Town"]),
    Condition(dimension="visits.minutes", operator=">=", values=[12.5]),
    Condition(dimension="metric_time.day_of_week", values=["Monday"]),
]
PERIODS = [
    "last month",
    "this year",
    "q1 2024",
    "march 2023",
    "2023",
    "last 30 days",
    "2024-01-03 to 2024-02-10",
    "ytd",
]


def add_comparison(query, rng):
    query.period = query.period or "last quarter"
    query.compare = True
    query.compare_to = rng.choice(["", "previous year", "previous quarter", "june 2022"])


def add_share(query, rng):
    if query.conditions and query.conditions[0].operator == "is":
        part = query.conditions[0].dimension
        query.dimensions = [name for name in query.dimensions if not part.startswith(name)]
        query.share = Share(of=[part], within=query.dimensions)
    elif query.dimensions:
        query.share = Share(within=query.dimensions[: rng.randrange(len(query.dimensions))])


def add_window(query, rng):
    query.grain = query.grain or "month"
    if rng.random() < 0.5:
        query.rolling = rng.choice([3, 7])
    else:
        query.running = rng.choice(["period", "year"])


def add_average(query, rng):
    query.average_per = "day"
    query.dimensions = [name for name in query.dimensions if not name.startswith("metric_time")]
    query.grain = rng.choice(["", "month"])


def require_last_dimension(query):
    if query.dimensions and not query.dimensions[-1].startswith("metric_time"):
        query.conditions.append(Condition(dimension=query.dimensions[-1], operator="is_set"))


def add_ranking(query, rng):
    groups = [*filter(None, [query.grain]), *query.dimensions]
    if groups:
        query.order = rng.choice(["highest", "lowest"])
        query.limit = rng.choice([1, 3])
        query.limit_within = groups[:-1]
        query.rank_by = rng.choice(["value", "change", "change_percent"]) if query.compare else "value"
        require_last_dimension(query)


def add_threshold(query, rng):
    if query.dimensions or query.grain:
        operator = rng.choice([">", ">=", "<", "<="])
        query.thresholds = [Threshold(metric=query.metrics[0], operator=operator, value=rng.choice([5, 2000, 0.5]))]
        query.count_groups = rng.random() < 0.5
        require_last_dimension(query)


def make_records(query, rng):
    query.metrics = ["records:visits"]
    query.dimensions = []
    query.grain = ""
    query.records = Records(show=rng.choice([[], ["patients"]]))
    if rng.random() < 0.5:
        query.records.sort_by = "visits.minutes"
        query.order = rng.choice(["highest", "lowest"])
        query.limit = 4


TRANSFORMS = [
    (),
    (add_comparison,),
    (add_share,),
    (add_window,),
    (add_average,),
    (add_ranking,),
    (add_threshold,),
    (make_records,),
    (add_window, add_comparison),
    (add_average, add_comparison),
    (add_average, add_ranking),
    (add_comparison, add_ranking),
    (add_share, add_comparison),
]


def make_query(transforms, rng):
    query = MetricQuery(
        metrics=[rng.choice(["income", "visit_count", "seen_patients"])],
        dimensions=rng.sample(DIMENSIONS, rng.randrange(3)),
        conditions=rng.sample(CONDITIONS, rng.randrange(3)),
        filters=rng.choice([[], [], ["long_visits"]]),
        period=rng.choice(["", *PERIODS]),
        grain=rng.choice(["", "", "week", "month"]),
    )
    for transform in transforms:
        transform(query, rng)
    return query


def normalize(query):
    """The order of conditions does not matter."""
    return query.model_copy(update={"conditions": sorted(query.conditions, key=str)}).model_dump(exclude_defaults=True)


@pytest.mark.parametrize("transforms", TRANSFORMS, ids=lambda steps: "+".join(step.__name__ for step in steps))
def test_a_query_in_words_reads_back_as_itself(view, calendar, transforms):
    rng = random.Random(15)
    for _ in range(25):
        query = make_query(transforms, rng)
        text = query_to_text(query, view.semantic_model)
        parsed = parse_question(text, view, calendar)
        assert parsed, text
        assert normalize(parsed.metric_query) == normalize(query), text


def test_any_words_give_a_reading_or_none_and_keep_their_negation(view, calendar):
    rng = random.Random(15)
    names = ["income", "visits", "refunds", "ward", "clinics", "dental", "oslo", "3", "2023", "last month", "minutes"]
    keywords = [" ".join(phrase) for phrase in load_keywords()]
    last = parse_question("income by ward last month", view, calendar).metric_query
    readings = 0
    for _ in range(400):
        words = [*rng.sample(names, rng.randrange(1, 4)), *rng.sample(keywords, rng.randrange(3))]
        words += rng.choice([[], [], ["excluding"], ["by"]])
        rng.shuffle(words)
        text = " ".join(words)
        with suppress(Unanswerable):
            parsed = parse_follow_up(text, last, view, calendar) or parse_question(text, view, calendar)
            if parsed:
                readings += 1
                assert "excluding" not in words or "is not" in query_to_text(
                    parsed.metric_query, view.semantic_model
                ), text
                view.validate(compile_query(parsed.metric_query, view.semantic_model, calendar).sql)
    assert readings > 25
