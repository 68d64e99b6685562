"""Pick the columns of a wide table that a question is likely to need."""

import math
from collections import Counter

from kg.schema.tables import KnownTable
from kg.text.tokens import extract_terms

NAME_WEIGHT = 2
DESCRIPTION_WEIGHT = 1
TIME_COLUMN_BONUS = 1


def search_columns(question: str, table: KnownTable, limit: int) -> set[str]:
    """Return the lower-case names of the best columns for a question.

    A column scores for each term that it shares with the question, and the more so the fewer columns share that term.
    It also scores for its use in past queries, and for holding dates.
    """
    question_terms = set(extract_terms(question))
    name_terms = {column.name: question_terms & set(extract_terms(column.name)) for column in table.columns}
    shared_terms = {
        column.name: name_terms[column.name] | (question_terms & set(extract_terms(column.description)))
        for column in table.columns
    }
    columns_per_term = Counter(term for terms in shared_terms.values() for term in terms)

    def score_term(term: str, name: str) -> float:
        weight = NAME_WEIGHT if term in name_terms[name] else DESCRIPTION_WEIGHT
        return weight * math.log1p(len(shared_terms) / columns_per_term[term])

    def score_column(name: str) -> float:
        score = sum(score_term(term, name) for term in shared_terms[name]) + math.log1p(table.column_uses.get(name, 0))
        profile = table.profiles.get(name)
        if profile and profile.kind == "time":
            score += TIME_COLUMN_BONUS
        return score

    return {name.lower() for name in sorted(shared_terms, key=score_column, reverse=True)[:limit]}
