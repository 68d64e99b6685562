from kg.search.tables import search_tables


def found(question, view, limit=7):
    return [hit.table.label for hit in search_tables(question, view, limit)]
