"""What the grammar reads. Each reading is given in the wording that test_round_trip.py proves to be exact."""

import pytest

from bot.app import definitions
from kg.metric_questions.parser import parse_follow_up, parse_question
from kg.metric_questions.to_text import query_to_text
from kg.semantic.compiler import compile_query
from kg.semantic.query import Ambiguous

QUESTIONS = """
hey whats our income last month pls 🙏        | Income, last month
q1 oslo incme by ward                        | Income by ward where clinic city is Oslo in Q1
montly visits booked since january           | Visit count by month, since January
how many patients departed in 2023           | Departed patients in 2023
how much did we bill last week               | Income, last week
income and number of visits by ward          | Income and visit count by ward
how many long visits                         | Visit count for long visits
income yoy                                   | Income, this year vs the year before
income mom for the last 6 months             | Income by month, last 6 months vs the month before
last month's income mom                      | Income, last month vs the month before
income growth by quarter in 2023             | Income by quarter in 2023 vs the quarter before
income in april vs last year                 | Income in April vs the year before
income in february vs last month             | Income in February vs last month
income march vs april 2023                   | Income in March 2023 vs April 2023
income q1 2024 vs 2022                       | Income in Q1 2024 vs Q1 2022
how did income change from q1 2023 to q4     | Income in Q4 vs Q1 2023
was income higher in april than in january   | Income in April vs January
dental vs eyes income                        | Income by ward where ward is dental or eyes
income mix by ward in %                      | Income by ward as a share of the total
what % of eyes visits were urgent            | Share of visit count where ward is eyes that comes from kind urgent
dental as a share of total income by month   | Share of income by month that comes from ward dental
cumulative income this year                  | Running total of income by month, this year
income 4-week moving average                 | 4-week moving average of income by week
avg daily visits by month                    | Average visit count per day by month
avg visits per day by day of week            | Average visit count per day by day of week
how many visits per patient                  | Visit count by patient
average rating by ward                       | Rating by ward
which ward had the most visits               | Top ward by visit count
worst month for refunds                      | Top month by refunds
our 2 slowest wards by visit time            | Top 2 wards by visit time
income this month vs last                    | Income, this month vs the previous period
was income better in march or april          | Income in April vs March
worst month for income in 2023               | Bottom month by income in 2023
top 2 wards per clinic by income             | Top 2 wards by income in each clinic
which ward grew fastest in income last month | Top ward by growth in income, last month vs the previous period
ward with the biggest drop in income in q1   | Bottom ward by change in income in Q1 vs the previous period
income except dental, eyes                   | Income where ward is not dental or eyes
visits last month that weren't urgent        | Visit count where kind is not urgent, last month
income from clinics with 10+ beds            | Income where clinic beds is at least 10
how many visits between 10 and 20 minutes    | Visit count where minutes is at least 10 and minutes is at most 20
how many visits over 9 euros                 | Visit count where amount is over 9
how many visits over $200                    | Visit count where amount is over 200
patients with income above 1.5k              | Patients with income over 1,500
wards with a refund rate under 5%            | Visit wards with refund rate under 5%
how many days had 3 or more visits           | Number of days with visit count at least 3
income on weekends by hour                   | Income by hour of day where it is Saturday or Sunday
income per visit by ward                     | Income per visit by ward
income per patient                           | Income per patient
income per patient last month                | Income per patient, last month
morning! avg rating last wk for the meeting  | Rating, last week
income excluding dental and urgent           | Income where ward is not dental and kind is not urgent
income from visits over 60                   | Income where amount is over 60
income from skins before 10am                | Income where ward is skin and hour of day is under 10
how does dental stack up against eyes income | Income by ward where ward is dental or eyes
income per seen patient last month           | Income per seen patient, last month
income per clinic                            | Income by clinic
the 3 biggest visits last week               | Top 3 visits by amount, last week
show me the visits from yesterday            | List of visits, yesterday
list urgent visits with their clinic         | List of visits with their clinic where kind is urgent
look up the clinic beds of harbour           | List of clinics with their beds where name is Harbour
show visit 2                                 | List of visits where visit is #2
look up refund rf-7                          | List of refunds where refund is #RF-7
latest 5 visits                              | Latest 5 visits
"""
FOLLOW_UPS = """
income by ward in 2023 / top 2                           | Top 2 wards by income in 2023
income by ward in 2023 / top 2 / by clinic               | Income by clinic in 2023
income by ward in 2023 / also by kind / in total         | Income in 2023
income by ward in 2023 / what about march                | Income by ward in March 2023
income by ward in q1 / as a share / vs q4                | Income by ward as a share of the total in Q1 vs Q4
income by ward in 2023 / how many visits?                | Visit count by ward in 2023
income by ward in 2023 / add refunds too                 | Income and refunds by ward in 2023
income by ward in 2023 / only those over 100 / how many  | Number of wards with income over 100 in 2023
income by month / by ward instead                        | Income by ward
income by month mom / by quarter                         | Income by quarter vs the quarter before
dental income / also eyes                                | Income where ward is dental or eyes
dental income / also eyes / drop dental                  | Income where ward is eyes
dental income / and eyes?                                | Income where ward is eyes
dental income / vs eyes                                  | Income by ward where ward is dental or eyes
dental income / what share is that                       | Share of income that comes from ward dental
harbour income last month / all clinics                  | Income, last month
dental income / no, eyes                                 | Income where ward is eyes
dental income / not dental, eyes                         | Income where ward is eyes
income excluding dental / and eyes too                   | Income where ward is not dental or eyes
wards with income over 60 / make it 50                   | Wards with income over 50
how many patients with income over 60 / by ward          | Number of patients with income over 60 by ward
income excluding dental / without eyes                   | Income where ward is not dental or eyes
income last month / and the month before?                | Income, 2024-03-01 to 2024-03-31
dental income last month / show me the rows              | Rows behind income where ward is dental, last month
"""
DECLINED = """
income for refunds
income where it is refunds
median income
income forecast for next month
total rating
average income
current income
income from 2023
income over 2000
income in 2023 and 2024
income in oslo and in bergen
income excluding long visits
income not by ward
visits cancelled last week
rolling 30 day income
top 3 income
weekend vs weekday income
wards with a refund rate over 5
percent of urgent visits by ward
which table has income
income in euros
list at least five wards of urgent visits
income excluding dental, urgent
visits with a minutes
patients who ordered, by insurer
what does income mean
"""


def split_cases(text):
    return [tuple(cell.strip() for cell in line.split("|")) for line in text.strip().splitlines()]


@pytest.mark.parametrize(("question", "reading"), split_cases(QUESTIONS))
def test_a_question_is_read(view, calendar, question, reading):
    query = parse_question(question, view, calendar).metric_query
    assert query_to_text(query, view.semantic_model) == reading
    view.validate(compile_query(query, view.semantic_model, calendar).sql)


@pytest.mark.parametrize(("thread", "reading"), split_cases(FOLLOW_UPS))
def test_a_follow_up_edits_the_query(view, calendar, thread, reading):
    first, *follow_ups = thread.split(" / ")
    query = parse_question(first, view, calendar).metric_query
    for text in follow_ups:
        query = parse_follow_up(text, query, view, calendar).metric_query
    assert query_to_text(query, view.semantic_model) == reading
    view.validate(compile_query(query, view.semantic_model, calendar).sql)


@pytest.mark.parametrize("question", DECLINED.strip().splitlines())
def test_a_word_that_no_rule_takes_gives_no_reading(view, calendar, question):
    assert parse_question(question, view, calendar) is None


@pytest.mark.parametrize("text", ["break that one down by kind", "show the rows"])
def test_a_follow_up_on_a_rankings_winner_is_not_taken_for_all_rows(view, calendar, text):
    last = parse_question("which ward had the most income", view, calendar).metric_query
    assert parse_follow_up(text, last, view, calendar) is None


def test_a_periods_figure_per_person_is_divided_by_those_who_have_it(view, calendar):
    overall = parse_question("income per patient", view, calendar).metric_query
    for query in (overall, parse_follow_up("in 2024", overall, view, calendar).metric_query):
        rows = view.run(compile_query(query, view.semantic_model, calendar).sql).rows
        assert rows == [[350 if query.period else 225]]


@pytest.mark.parametrize(
    "text",
    ["thanks!", "ok", "and?", "wow", "what a year", "thanks for today", "can you share that?", "refunds by ward in q1"],
)
def test_small_talk_or_a_whole_question_is_no_follow_up(view, calendar, text):
    assert parse_follow_up(text, parse_question("dental income", view, calendar).metric_query, view, calendar) is None


@pytest.mark.parametrize(
    ("question", "readings"),
    [
        ("worst ward for visit time", ["Bottom ward by visit time", "Top ward by visit time"]),
        ("our top 3 patients", ["Top 3 patients by income", "Top 3 patients by refunds"]),
    ],
)
def test_an_open_ranking_is_a_question_back(view, calendar, question, readings):
    with pytest.raises(Ambiguous) as raised:
        parse_question(question, view, calendar)
    assert [query_to_text(query, view.semantic_model) for query in raised.value.candidates] == readings


def test_a_mended_typo_and_a_division_are_said(view, calendar):
    parsed = parse_question("icnome per visit in april", view, calendar)
    assert parsed.remarks == ("“icnome” is read as “income”.", "“per” is read as divided by visit count.")
    [(label, other)] = parsed.alternatives
    assert (label, query_to_text(other, view.semantic_model)) == ("By visit", "Income by visit in April")


def test_defined_terms_stand_for_their_meaning(make_clinics, calendar):
    view = make_clinics()
    terms = {
        "takings": "income",
        "regulars": "patients with more than 5 visits",
        "big clinics": "clinics with beds > 50",
        "the senses": "eyes, skin",
    }
    for term, meaning in terms.items():
        definitions.save_definition(term, meaning, "Bo", "", view)
    readings = {
        "takings from big clinics": "Income where clinic beds is over 50",
        "how many regulars in 2023": "Number of patients with visit count over 5 in 2023",
        "takings excluding the senses": "Income where ward is not eyes or skin",
    }
    for question, reading in readings.items():
        parsed = parse_question(question, view, calendar)
        assert query_to_text(parsed.metric_query, view.semantic_model) == reading
        assert set(parsed.terms) == {term for term in terms if term in question}
