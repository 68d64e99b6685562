"""Tries a new definition, to tell its author whether questions can use it without an LLM."""

import re
from itertools import islice

from agents.subtasks.starter_questions import iter_likely_metrics
from kg.metric_questions.nearest_questions import parse_if_answerable
from kg.metric_questions.to_text import format_element_name
from kg.search.values import find_exact_matches, find_glossary_matches
from kg.store.glossary import Definition
from kg.text.periods import Calendar
from kg.view import View

MAX_METRICS_TRIED = 20
MAX_LISTED_VALUES = 10
MAX_VALUE_WORDS = 4
_LIST_SEPARATOR = re.compile(r"[,;]| and | or ")


def describe_term_trial(definition: Definition, view: View, calendar: Calendar) -> list[str]:
    """Say whether a term works without an LLM, and which of the values that it lists are not stored."""
    if example := _find_working_question(definition.term, view, calendar):
        return [f"It works without a language model, as in “{example}”."]
    lines = ["Only a language model can apply it."]
    if missing := _list_missing_values(definition, view):
        listed = ", ".join(f"“{value}”" for value in missing[:MAX_LISTED_VALUES])
        return [*lines, f"I found no stored value for {listed}. Correct the list, and it can work without one."]
    return [
        *lines,
        "Without one, a term can stand for a metric, for stored values, or for a threshold such as "
        "“customers with revenue over 5,000”.",
    ]


def _find_working_question(term: str, view: View, calendar: Calendar) -> str | None:
    metrics = islice(iter_likely_metrics(view), MAX_METRICS_TRIED)
    questions = [term, f"how many {term}", *(f"{format_element_name(metric)} for {term}" for metric in metrics)]
    for question in questions:
        parsed = parse_if_answerable(question, view, calendar)
        if parsed and term in parsed.terms and not parsed.metric_query.records:
            return question
    return None


def _list_missing_values(definition: Definition, view: View) -> list[str]:
    """Return the items of a list that no column holds. A meaning in which none is stored is not taken for a list."""
    items = [item.strip() for item in _LIST_SEPARATOR.split(definition.meaning.rstrip(".")) if item.strip()]
    missing = [item for item in items if not find_exact_matches(item, view)]
    is_prose = len(missing) == len(items) or any(len(item.split()) > MAX_VALUE_WORDS for item in missing)
    return [] if is_prose or find_glossary_matches(definition.term, view) else missing
