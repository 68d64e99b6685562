"""A note is followed only if the rows that it rules out cannot change the result."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from kg.store.glossary import Definition
from kg.taught.notes.check import bears_on, check_note
from tests.fixtures import ledger, shop

SCRIPT = """
CREATE TABLE buyers (id INTEGER PRIMARY KEY, city TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer_id INTEGER, status INTEGER, amount REAL, channel TEXT,
    is_test BOOLEAN, deleted_at TIMESTAMP);
CREATE VIEW all_orders AS SELECT * FROM orders;
CREATE VIEW kept_orders AS SELECT * FROM orders WHERE status <> 3;
INSERT INTO buyers VALUES (1, 'Oslo'), (2, 'Rome'), (3, 'Oslo'), (4, 'Bern');
INSERT INTO orders VALUES
    (1, 1, 1, 10, 'web', 0, NULL), (2, 1, 2, -5, 'Phone', 1, NULL), (3, 2, 3, 7.5, 'web', 0, NULL),
    (4, 3, NULL, 200, 'shop', 0, '2024-01-01 00:00:00'), (5, 3, 3, 1, 'shop', 1, NULL), (6, 3, 4, 1, 'Phone', 0, NULL);
"""
COUNT = "SELECT COUNT(*) FROM orders"


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    with closing(Service(Settings(warehouse=shop.create(folder, "sqlite", SCRIPT), home=folder))) as service:
        yield service.open_view()


def note(text, term="orders"):
    return Definition(term, text, "Ann", table=term.partition(".")[0])


RULES = [
    ("exclude orders of status 3", "status <> 3"),
    ("Amounts are in cents. Always exclude status 3 (cancelled).", "status IN (1, 2)"),
    ("Exclude cancelled orders (status 3)", "status != 3"),
    ("Status 3 means cancelled; exclude them.", "status < 3"),
    ("Don\u2019t count orders with status 3 or 4, they are cancelled", "status NOT IN (3, 4)"),
    ("Orders with status = 3 should be excluded from all reports", "NOT status = 3 OR status IS NULL"),
    ("always filter `status <> 3`", "status <> 3"),
    ("only count orders with status 1 or 2", "status BETWEEN 1 AND 2"),
    ("exclude test orders", "NOT is_test"),
    ("Exclude:\n- status 3\n- test orders", "status <> 3 AND NOT is_test"),
    ("Status 3 is cancelled and should be excluded", "status <> 3"),
    ("Always exclude status = 3 (cancelled orders)", "status <> 3"),
    ("ignore deleted rows", "deleted_at IS NULL"),
    ("Exclude test and deleted orders", "is_test = FALSE AND deleted_at IS NULL"),
    ("only use non-test orders", "is_test IS NOT TRUE"),
    ("leave out phone orders", "channel <> 'Phone'"),
    ("use only orders where channel is “web” or shop", "channel = 'web'"),
    ("exclude orders with amount over 100", "amount <= 100"),
    ("ignore negative amounts", "amount >= 0"),
    ("skip orders without a status", "status > 0"),
]


@pytest.mark.parametrize(("text", "condition"), RULES)
def test_rule_is_read(view, text, condition):
    assert check_note(note(text), f"{COUNT} WHERE {condition}", view) == "followed"
    assert check_note(note(text), f"{COUNT} WHERE ({condition}) OR buyer_id = 1", view) == "ignored"
    assert check_note(note(text), COUNT, view) == "ignored"


@pytest.mark.parametrize(
    "text",
    [
        "amounts are in cents",
        "do not exclude status 3",
        "includes orders of status 3",
        "never ignore test orders",
        "status 3 should not be excluded",
        "exclude status 3 unless asked",
        "exclude status 3 from revenue",
        "exclude status 3 before 2020",
        "exclude orders of status 3 and amount over 5",
        "exclude status = 3 and is_test = 1",
        "Exclude status 3. For refunds, include them.",
        "exclude customers of status 3",
        "exclude channel 'fax'",
        "Status 3 is sometimes wrong, ignore it",
        "only count orders not web or shop",
        "exclude status 1e999999",
        "",
    ],
)
def test_other_notes_are_unknown(view, text):
    assert {check_note(note(text), sql, view) for sql in (COUNT, f"{COUNT} WHERE status <> 3")} == {"unknown"}


@pytest.mark.parametrize("more", [". Ignore odd ones.", ". Status 4 too.", "; 4", "\n- test orders", " (and 4)"])
def test_note_that_is_partly_read_is_not_followed(view, more):
    assert check_note(note(f"exclude status 3{more}"), f"{COUNT} WHERE status <> 3", view) == "unknown"


@pytest.mark.parametrize(
    ("verdict", "sql"),
    [
        ("followed", "WITH o AS (SELECT status AS s FROM orders) SELECT COUNT(*) FROM o WHERE s <> 3"),
        ("followed", "SELECT COUNT(*) FROM buyers b JOIN orders o ON o.buyer_id = b.id AND o.status <> 3"),
        ("followed", "SELECT COUNT(*) FILTER (status <> 3), SUM(IIF(status = 3, 0, amount)) FROM orders"),
        ("followed", "SELECT status, COUNT(*) FROM orders GROUP BY 1 HAVING status <> 3"),
        ("ignored", "SELECT AVG(CASE WHEN status = 3 THEN 0 ELSE amount END) FROM orders"),
        ("ignored", "SELECT 1.0 * COUNT(*) FILTER (WHERE status <> 3) / COUNT(*) FROM orders"),
        ("ignored", f"SELECT COUNT(*) / ({COUNT}) FROM orders WHERE status <> 3"),
        ("ignored", "SELECT COUNT(*) FROM orders o LEFT JOIN buyers b ON o.buyer_id = b.id AND o.status <> 3"),
        ("unknown", f"{COUNT} WHERE id NOT IN (SELECT id FROM orders WHERE status = 3)"),
        ("unknown", f"{COUNT} a JOIN orders b ON a.id = b.id WHERE b.status <> 3"),
        ("unknown", f"{COUNT} WHERE status + 1 <> 4"),
        ("unknown", "SELECT COUNT(*) - COUNT(*) FILTER (WHERE status = 3) FROM orders"),
        ("unknown", "SELECT * FROM (SELECT * FROM orders LIMIT 3) WHERE status <> 3"),
        ("unknown", "SELECT COUNT(*), (SELECT COUNT(*) FROM all_orders) FROM orders WHERE status <> 3"),
        ("unknown", "SELECT nonsense FROM"),
    ],
)
def test_query_shapes(view, verdict, sql):
    assert check_note(note("exclude status 3"), sql, view) == verdict


def test_notes_on_columns_views_and_jargon(view):
    assert check_note(note("exclude 3 and 4", "orders.status"), f"{COUNT} WHERE status < 3", view) == "followed"
    assert check_note(Definition("status", "exclude 3", "Ann"), COUNT, view) == "ignored"
    assert check_note(note("exclude status 3", "kept_orders"), "SELECT COUNT(*) FROM kept_orders", view) == "unknown"


def test_bears_on(view):
    cents = note("in cents", "orders.amount")
    assert not bears_on(cents, COUNT, view)
    assert bears_on(cents, "SELECT SUM(amount) FROM orders", view)
    assert bears_on(cents, "SELECT * FROM orders", view)
    assert bears_on(note("exclude 3", "orders.status"), COUNT, view)
    assert bears_on(note("amounts are in cents"), COUNT, view)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"dimensions": ["sales.grade"], "share": {}},
        {"period": "march 2024", "compare": True},
        {"period": "2024", "grain": "month", "compare": True},
        {"period": "2024", "grain": "month", "running": "period"},
        {"dimensions": ["customers.city"], "order": "highest", "limit": 2},
        {"metrics": ["net_revenue", "rps"], "period": "2024", "grain": "month"},
    ],
)
def test_compiled_metrics(governed, fields):
    view = governed.open_view()
    query = MetricQuery(**{"metrics": ["revenue"], **fields})
    sql = compile_query(query, view.semantic_model, ledger.make_calendar(random.Random(0))).sql
    assert check_note(note("exclude cancelled sales", "sales"), sql, view) == "followed"
    assert check_note(note("exclude gifted sales", "sales"), sql, view) == "ignored"


RULED_OUT = {
    "exclude status 3": "status = 3",
    "only count status 1 or 2": "status IS NULL OR status NOT IN (1, 2)",
    "exclude test orders": "is_test",
    "exclude orders with amount over 5": "amount > 5",
    "exclude orders without a status": "status IS NULL",
}
TESTS = [
    *("status <> 3", "status IN (1, 2)", "status = 3", "status IS NULL", "status NOT IN (3, NULL)", "status < 3"),
    *("COALESCE(status, 1) <> 3", "status IS NOT 3", "is_test = 0", "is_test IS NOT TRUE", "is_test", "amount <= 5"),
    *("amount < 6", "buyer_id > 1", "status < amount", "status % 2 = 0", "CASE status WHEN 3 THEN 0 ELSE 1 END = 1"),
]
COLUMNS = "buyer_id, status, amount, is_test"
SOURCES = [
    "SELECT {columns} FROM {source} o WHERE {test}",
    "SELECT DISTINCT {columns} FROM {source} o",
    "SELECT {columns} FROM {source} o ORDER BY 3, 2, 1, 4 LIMIT 4",
    "SELECT buyer_id, amount AS status, status AS amount, is_test FROM {source} o",
    "SELECT buyer_id, status, SUM(amount) OVER () AS amount, is_test FROM {source} o WHERE {test}",
    "SELECT buyer_id, status, SUM(amount) AS amount, 0 AS is_test FROM {source} o GROUP BY 1, 2 HAVING {test}",
    "SELECT b.id AS {columns} FROM buyers b {side} JOIN {source} o ON b.id = buyer_id AND {test}",
    "SELECT b.id AS {columns} FROM {source} o {side} JOIN buyers b ON b.id = buyer_id AND {test}",
    "SELECT {columns} FROM {source} o {operation} SELECT {columns} FROM orders WHERE {test}",
    "WITH c AS (SELECT * FROM {source} o) SELECT {columns} FROM c WHERE {test}",
    "SELECT {columns} FROM {source} o WHERE buyer_id IN (SELECT buyer_id FROM orders WHERE {test})",
]
FIGURES = [
    "SELECT {columns} FROM {source} o WHERE {test}",
    "SELECT buyer_id, COUNT(*), SUM(amount) FROM {source} o WHERE {test} GROUP BY 1",
    "SELECT COUNT(*) FILTER (WHERE {test}), AVG(CASE WHEN {test} THEN amount END) FROM {source} o",
    "SELECT COALESCE(SUM(CASE WHEN {test} THEN amount ELSE 0 END), 0) FROM {source} o",
    "SELECT COUNT(CASE WHEN {test} THEN 1 ELSE 0 END) FROM {source} o",
    "SELECT buyer_id, COUNT(*) FILTER (WHERE {test}) FROM {source} o GROUP BY 1",
]


def make_test(rng):
    shape = rng.choice(["{}", "{}", "{} AND {}", "({} OR {})", "NOT ({})"])
    return shape.format(*rng.sample(TESTS, 2))


def make_query(rng):
    source = "orders"
    for shape in [*rng.choices(SOURCES, k=rng.randrange(3)), rng.choice(FIGURES)]:
        side = rng.choice(["", "LEFT", "LEFT", "RIGHT", "FULL"])
        operation = rng.choice(["UNION ALL", "UNION", "EXCEPT"])
        sql = shape.format(columns=COLUMNS, source=source, test=make_test(rng), side=side, operation=operation)
        source = f"({sql})"
    return sql


def make_database(seed, ruled_out):
    rng = random.Random(seed)
    database = sqlite3.connect(":memory:")
    database.executescript(f"{SCRIPT} DELETE FROM orders;")
    cells = ([1, 2, 3, 4, 5], [None, 0, 1, 2, 3, 3, 4], [None, -1, 0, 3, 5, 5.5, 9], [None, 0, 0, 1])
    rows = [[rng.choice(choices) for choices in cells] for _ in range(4 + 5 * seed)]
    database.executemany(f"INSERT INTO orders ({COLUMNS}) VALUES (?, ?, ?, ?)", rows)
    database.execute(f"DELETE FROM orders WHERE {ruled_out}")
    return database


@pytest.mark.parametrize("text", RULED_OUT)
def test_followed_means_the_result_of_a_table_without_those_rows(view, text):
    rng = random.Random(text)
    queries = [make_query(rng) for _ in range(400)]
    followed = [sql for sql in queries if check_note(note(text), sql, view) == "followed"]
    assert len(followed) > 20
    for seed in range(8):
        with closing(make_database(seed, "FALSE")) as whole, closing(make_database(seed, RULED_OUT[text])) as kept:
            for sql in followed:
                assert Counter(whole.execute(sql)) == Counter(kept.execute(sql)), sql
