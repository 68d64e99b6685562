"""Copy what people taught askwell in chats out of one team.db and into another, keeping authors and times."""

from typing import Any

from kg.store.glossary import make_term_key
from kg.store.queries import HELPFUL_ANSWERS_SQL, read_verified_row
from kg.store.sources import HELPFUL_ANSWERS, Source, SourceStore
from kg.store.team_db import TeamStore

Row = dict[str, Any]
ChatRows = dict[str, list[Row]]
"""Rows for some of the `CHAT_SECTIONS`."""

_TABLES = {
    "definitions": ("term", "meaning"),
    "verified": ("question", "sql"),
    "chat_instructions": ("text", "text"),
}
"""For each table, the column that says what a row is about, and the one that says it."""
HELPFUL_SECTION = "helpful_answers"
CHAT_SECTIONS = (*_TABLES, HELPFUL_SECTION)


def read_chat_rows(store: TeamStore) -> ChatRows:
    """Return the rows to export, oldest first."""
    rows = {table: list(store.db.table(table).rows_where(order_by="id")) for table in _TABLES}
    for row in (row for table_rows in rows.values() for row in table_rows):
        del row["id"]
    # Conversations are not exported, so helpful answers travel as past queries.
    answers = [*_list_restored_answers(store), *store.db.query(HELPFUL_ANSWERS_SQL)]
    answers_by_time = {(answer["time"], answer["sql"]): answer for answer in answers}
    return rows | {HELPFUL_SECTION: [answers_by_time[key] for key in sorted(answers_by_time)]}


def restore_chat_rows(store: TeamStore, rows: ChatRows, revives: bool) -> int:
    """Insert exported rows, and return how many were new. Raises `ValueError` if one is damaged or was edited.

    A term, a verified query or an instruction that this team.db already has is left as it is. Only with `revives`
    does an instruction that was removed here come back.
    """
    db = store.db
    known_terms = {make_term_key(*row) for row in db.execute('SELECT term, "table" FROM definitions')}
    known_instructions = set(db.execute("SELECT text, channel FROM chat_instructions"))
    restored_count = _restore_answers(store, rows.get(HELPFUL_SECTION, []), revives)
    for table, (subject, statement) in _TABLES.items():
        blank_row = {name: kind() for name, kind in db.table(table).columns_dict.items() if name != "id"}
        stored: dict[tuple[str, str], list[list[str]]] = {}
        for about, time, text in db.execute(f"SELECT {subject}, time, {statement} FROM {table}"):
            stored.setdefault((about, time), []).append(text.split())
        for row in (_complete_row(table, given, blank_row) for given in rows.get(table, [])):
            statements = stored.get((row[subject], row["time"]))
            if statements and row[statement].split() not in statements:
                command = "define" if table == "definitions" else "verify"
                raise ValueError(f"“{row[subject]}” was edited in the export. Change it with `askwell {command}`.")
            if table == "definitions":
                is_new = make_term_key(row["term"], row["table"]) not in known_terms
            elif table == "verified":
                is_new = not statements
            else:
                is_new = (row["text"], row["channel"]) not in known_instructions
                is_new = is_new and (revives or not was_removed(store, row["text"], row["time"]))
            if is_new:
                store.insert(table, row)
                restored_count += 1
    return restored_count


def was_removed(store: TeamStore, name: str, time: str) -> bool:
    """Return whether this or a later version of a source or an instruction was removed from this team.db."""
    return bool(store.db.execute("SELECT 1 FROM removals WHERE name = ? AND time >= ?", [name, time]).fetchone())


def _complete_row(table: str, given: Row, blank_row: Row) -> Row:
    """Fill in the fields that an export leaves out because they are empty."""
    row = blank_row | given
    has_right_types = all(name in blank_row and isinstance(row[name], type(blank_row[name])) for name in row)
    if not has_right_types or not row["time"]:
        raise ValueError(f"a row of “{table}” does not have the fields that askwell exports. Export again.")
    if table == "verified":
        try:
            query = read_verified_row(row)
            _ = query.metric_query, query.replaced_query, [section.metric_query for section in query.sections]
        except (ValueError, TypeError) as error:
            raise ValueError("a verified query has changed since it was exported. Export again.") from error
    return row


def _list_restored_answers(store: TeamStore) -> list[Row]:
    query = """SELECT sql, question, user, q.time, verified_by FROM queries q
        WHERE source IN (SELECT id FROM sources WHERE kind = ?) ORDER BY rowid"""
    return list(store.db.query(query, [HELPFUL_ANSWERS]))


def _restore_answers(store: TeamStore, answers: list[Row], revives: bool) -> int:
    """Store the helpful answers that were given in another home, as one source. Return how many were new."""
    if not answers:
        return 0
    known = {(answer["sql"], answer["time"]) for answer in _list_restored_answers(store)}
    known.update(store.db.execute("SELECT sql, time FROM turns WHERE sql <> ''"))
    new_answers = [answer for answer in answers if (answer.get("sql"), answer.get("time", "")) not in known]
    time = max(str(answer.get("time", "")) for answer in answers)
    if not new_answers or (not revives and was_removed(store, HELPFUL_ANSWERS, time)):
        return 0
    sources = SourceStore(store)
    rows = {"queries": [*sources.load_rows(HELPFUL_ANSWERS).get("queries", []), *new_answers]}
    name = HELPFUL_ANSWERS
    sources.restore([Source(None, rows, name=name, kind=name, time=time, stored_name=name)])
    return len(new_answers)
