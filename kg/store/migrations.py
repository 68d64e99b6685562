"""The format of team.db. A released step never changes; a new format is a new step."""

from pathlib import PurePath

from sqlite_utils import Database, Migrations

migrations = Migrations("team")


@migrations()
def first_tables(db: Database) -> None:
    source = "source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE"
    for statement in [
        """CREATE TABLE sources (
            id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, from_settings INTEGER NOT NULL,
            time TEXT NOT NULL)""",
        f'CREATE TABLE descriptions ({source}, "table" TEXT, "column" TEXT, description TEXT)',
        f"CREATE TABLE jargon ({source}, term TEXT, meaning TEXT, channel TEXT)",
        f"CREATE TABLE queries ({source}, sql TEXT, question TEXT, user TEXT, time TEXT, verified_by TEXT)",
        f'CREATE TABLE facts ({source}, "table" TEXT, kind TEXT, value TEXT)',
        f"CREATE TABLE models ({source}, json TEXT)",
        "CREATE INDEX queries_by_source ON queries (source)",
        "CREATE INDEX verified_queries ON queries (verified_by) WHERE verified_by <> ''",
        """CREATE TABLE definitions (
            id INTEGER PRIMARY KEY, term TEXT NOT NULL, meaning TEXT NOT NULL, author TEXT NOT NULL,
            time TEXT NOT NULL, "table" TEXT NOT NULL, author_id TEXT NOT NULL, channel TEXT NOT NULL,
            locked INTEGER NOT NULL)""",
        """CREATE TABLE inbox (
            id INTEGER PRIMARY KEY, channel TEXT NOT NULL, ts TEXT NOT NULL, thread TEXT NOT NULL,
            user TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL, response_url TEXT NOT NULL,
            lane TEXT NOT NULL, state TEXT NOT NULL, time TEXT NOT NULL, UNIQUE (channel, ts))""",
        "CREATE INDEX inbox_by_state ON inbox (state)",
        "CREATE INDEX inbox_by_thread ON inbox (channel, thread)",
        """CREATE TABLE turns (
            id INTEGER PRIMARY KEY, channel TEXT NOT NULL, thread TEXT NOT NULL, ts TEXT NOT NULL,
            user TEXT NOT NULL, question TEXT NOT NULL, status TEXT NOT NULL, text TEXT NOT NULL,
            sql TEXT NOT NULL, explanation TEXT NOT NULL, trace TEXT NOT NULL, request TEXT NOT NULL,
            login TEXT NOT NULL, time TEXT NOT NULL)""",
        "CREATE INDEX turns_by_thread ON turns (channel, thread)",
        """CREATE TABLE feedback (
            turn INTEGER NOT NULL REFERENCES turns, user TEXT NOT NULL, verdict TEXT NOT NULL,
            comment TEXT NOT NULL, time TEXT NOT NULL, PRIMARY KEY (turn, user))""",
        """CREATE TABLE verified (
            id INTEGER PRIMARY KEY, sql TEXT NOT NULL, question TEXT NOT NULL, user TEXT NOT NULL,
            time TEXT NOT NULL, verified_by TEXT NOT NULL, request TEXT NOT NULL)""",
    ]:
        db.execute(statement)


@migrations()
def audit_and_delivery(db: Database) -> None:
    changes = [("definitions", "INSERT"), ("jargon", "INSERT"), ("jargon", "DELETE"), ("sources", "UPDATE")]
    for statement in [
        """CREATE TABLE audit (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, way TEXT NOT NULL, user TEXT NOT NULL,
            name TEXT NOT NULL, channel TEXT NOT NULL, text TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'unfinished',
            model_calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, seconds REAL)""",
        "CREATE INDEX audit_by_time ON audit (time)",
        """CREATE TABLE statements (
            entry INTEGER NOT NULL REFERENCES audit ON DELETE CASCADE, sql TEXT NOT NULL, estimated_bytes INTEGER,
            seconds REAL NOT NULL, rows INTEGER, error TEXT NOT NULL)""",
        "CREATE INDEX statements_by_entry ON statements (entry)",
        "ALTER TABLE inbox ADD COLUMN tries INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE inbox ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE inbox ADD COLUMN reply TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE inbox ADD COLUMN not_before TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE inbox ADD COLUMN shared INTEGER NOT NULL DEFAULT 0",
        "UPDATE inbox SET kind = 'ask', shared = 1 WHERE kind = 'shared'",
        "ALTER TABLE turns ADD COLUMN trust TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE turns ADD COLUMN tables TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE turns ADD COLUMN assumptions TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE turns ADD COLUMN is_as_typed INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE glossary_version AS SELECT 0 AS number",
        *(
            f"CREATE TRIGGER {table}_{event.lower()} AFTER {event} ON {table} "
            "BEGIN UPDATE glossary_version SET number = number + 1; END"
            for table, event in changes
        ),
    ]:
        db.execute(statement)


@migrations()
def schedules(db: Database) -> None:
    for statement in [
        """CREATE TABLE schedules (
            id INTEGER PRIMARY KEY AUTOINCREMENT, way TEXT NOT NULL, turn INTEGER NOT NULL REFERENCES turns,
            user TEXT NOT NULL, timing TEXT NOT NULL, due TEXT NOT NULL, UNIQUE (turn, user, timing))""",
        "ALTER TABLE inbox ADD COLUMN way TEXT NOT NULL DEFAULT 'slack'",
        "ALTER TABLE turns ADD COLUMN intent TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX turns_by_user ON turns (user)",
        "CREATE INDEX turns_by_time ON turns (time)",
    ]:
        db.execute(statement)


@migrations()
def typed_jobs_and_sections(db: Database) -> None:
    """Add columns that are empty in older rows. The readers in `bot.store` derive what those rows lack."""
    for statement in [
        "ALTER TABLE inbox ADD COLUMN task TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE turns ADD COLUMN supporting_sql TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE turns ADD COLUMN explain_change INTEGER",
    ]:
        db.execute(statement)


@migrations()
def hidden_column_history(db: Database) -> None:
    db.execute(
        """CREATE TABLE hidden_column_history (
            graph TEXT NOT NULL, pattern TEXT NOT NULL, "table" TEXT NOT NULL, columns TEXT NOT NULL,
            patterns TEXT NOT NULL, withheld TEXT NOT NULL, PRIMARY KEY (graph, pattern, "table"))"""
    )


@migrations()
def known_tables(db: Database) -> None:
    db.execute("CREATE TABLE known_tables (graph TEXT PRIMARY KEY, names TEXT NOT NULL)")


@migrations()
def saved_sections(db: Database) -> None:
    for statement in [
        "ALTER TABLE turns DROP COLUMN supporting_sql",
        "ALTER TABLE turns ADD COLUMN sections TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE turns ADD COLUMN doubt TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE verified ADD COLUMN sections TEXT NOT NULL DEFAULT ''",
    ]:
        db.execute(statement)


@migrations()
def corrections_and_instructions(db: Database) -> None:
    text_columns = {
        "verified": ["wordings", "replaces", "replaced_metrics", "meanings", "units", "as_of"],
        "turns": ["typed", "meanings", "verified_question", "asked_request"],
    }
    for statement in [
        *(
            f"ALTER TABLE {table} ADD COLUMN {column} TEXT NOT NULL DEFAULT ''"
            for table, columns in text_columns.items()
            for column in columns
        ),
        "ALTER TABLE turns ADD COLUMN stands_alone INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE definitions ADD COLUMN is_added INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE feedback ADD COLUMN is_dismissed INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE schedules ADD COLUMN latest_turn INTEGER REFERENCES turns",
        "CREATE TABLE dismissals (subject TEXT PRIMARY KEY, user TEXT NOT NULL, time TEXT NOT NULL)",
        """CREATE TABLE instructions (
            source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, text TEXT, channel TEXT)""",
        """CREATE TABLE chat_instructions (
            id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, channel TEXT NOT NULL, author TEXT NOT NULL,
            time TEXT NOT NULL)""",
    ]:
        db.execute(statement)


@migrations()
def named_sources(db: Database) -> None:
    """Know a source by a name that holds on any machine, and remember removals so that no old export undoes them."""
    db.execute("ALTER TABLE sources RENAME COLUMN path TO name")
    for column in ("path", "kind", "project", "folder", "model_time"):
        db.execute(f"ALTER TABLE sources ADD COLUMN {column} TEXT NOT NULL DEFAULT ''")
    for statement in [
        "UPDATE sources SET model_time = time WHERE id IN (SELECT source FROM models)",
        """UPDATE sources SET path = iif(name LIKE 'helpful answers %', '', name), kind = CASE
            WHEN name LIKE 'helpful answers %' THEN 'helpful answers'
            WHEN model_time <> '' THEN iif(name LIKE '%.json', 'dbt semantic manifest', 'model')
            WHEN name LIKE '%.json' THEN iif(
                id IN (SELECT source FROM descriptions UNION SELECT source FROM facts WHERE kind <> 'comment'),
                'dbt manifest', 'dbt catalog')
            WHEN id IN (SELECT source FROM jargon) THEN 'jargon'
            WHEN id IN (SELECT source FROM queries) THEN 'queries'
            ELSE 'descriptions' END""",
    ]:
        db.execute(statement)
    names: set[str] = set()
    for source_id, path in db.execute("SELECT id, path FROM sources WHERE path <> '' ORDER BY id").fetchall():
        name = PurePath(path).name
        name = f"{name} ({source_id})" if name in names else name
        names.add(name)
        db.execute("UPDATE sources SET name = ? WHERE id = ?", [name, source_id])
    for statement in [
        "CREATE TABLE removals (name TEXT NOT NULL, time TEXT NOT NULL)",
        """CREATE TRIGGER source_removed AFTER DELETE ON sources
            BEGIN INSERT INTO removals VALUES (old.name, old.time); END""",
        """CREATE TRIGGER source_renamed AFTER UPDATE OF name ON sources WHEN old.name <> new.name
            BEGIN INSERT INTO removals VALUES (old.name, old.time); END""",
        """CREATE TRIGGER chat_instruction_removed AFTER DELETE ON chat_instructions
            BEGIN INSERT INTO removals VALUES (old.text, old.time); END""",
    ]:
        db.execute(statement)


@migrations()
def alerts(db: Database) -> None:
    """Let a schedule be an alert, which may post elsewhere than where it was asked for."""
    for column in ("alert", "posts_in"):
        db.execute(f"ALTER TABLE schedules ADD COLUMN {column} TEXT NOT NULL DEFAULT ''")
