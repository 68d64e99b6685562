"""The columns of a wide table that a question is likely to need."""

import math
from collections import Counter

from kg.schema.tables import KnownTable
from kg.text.tokens import extract_terms


def search_columns(question: str, table: KnownTable, limit: int) -> set[str]:
    """Lower-case names: by the question's words, the rarer in this table the better, then by past use."""
    asked = set(extract_terms(question))
    shared = {
        it.name: (asked & set(extract_terms(it.name)), asked & set(extract_terms(it.description)))
        for it in table.columns
    }
    holders = Counter(term for named, described in shared.values() for term in named | described)

    def merit(name: str) -> float:
        named, described = shared[name]
        about = table.profiles.get(name)
        by_words = sum(
            (2 if term in named else 1) * math.log1p(len(shared) / holders[term]) for term in named | described
        )
        return by_words + math.log1p(table.column_uses.get(name, 0)) + bool(about and about.kind == "time")

    return {name.lower() for name in sorted(shared, key=merit, reverse=True)[:limit]}
