import csv
import json
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import duckdb
import pytest
import sqlglot
from sqlglot import exp

from data import sample
from tests.fixtures.paths import ROOT

# New Year's Day is the hardest day for "this year"; the later day is in the middle of a month and a week.
EARLIER = date(2025, 1, 1)
TODAY = date(2026, 12, 16)
SOURCES = {path.name: path for path in sample.list_source_files()}


def read(name):
    with SOURCES[name].open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file)) if name.endswith(".csv") else [json.loads(line) for line in file]


def rows(db, sql):
    return db.execute(sql).fetchall()


def value(db, sql):
    return rows(db, sql)[0][0]


def on_day(sql, day):
    return sql.replace("CURRENT_DATE", f"DATE '{day}'")


def columns(db):
    """Each table or view, under the name that the data files use, with its columns' types."""
    found = defaultdict(dict)
    query = "SELECT table_schema, table_name, column_name, data_type FROM information_schema.columns"
    for schema, table, column, kind in rows(db, query):
        found[table if schema == "main" else f"{schema}.{table}"][column] = kind
    return found


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with duckdb.connect(sample.ensure_generated(tmp_path_factory.mktemp("today"), TODAY), read_only=True) as connection:
        yield connection


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    path = sample.ensure_generated(tmp_path_factory.mktemp("earlier"), EARLIER)
    with duckdb.connect(path, read_only=True) as connection:
        yield connection


@pytest.fixture(params=[("earlier", EARLIER), ("db", TODAY)], ids=["earlier", "today"])
def dated(request):
    name, day = request.param
    return request.getfixturevalue(name), day


@pytest.fixture
def generated(monkeypatch):
    """The days asked of a stand-in generator, which writes only the day into the file."""
    days = []

    def generate(path, today):
        assert not any(path.parent.iterdir())
        days.append(today)
        path.write_text(str(today))

    monkeypatch.setattr("data.sample.generate.generate", generate)
    return days


def test_has_25_tables_and_one_view(db):
    counts = rows(db, "SELECT table_type, count(*) FROM information_schema.tables GROUP BY ALL")
    assert dict(counts) == {"BASE TABLE": 25, "VIEW": 1}
    assert [table for table in columns(db) if not value(db, f"SELECT count(*) FROM {table}")] == []


def test_no_date_is_past_today(dated):
    db, day = dated
    for table, kinds in columns(db).items():
        for column, kind in kinds.items():
            if kind in ("DATE", "TIMESTAMP"):
                assert value(db, f"SELECT max({column})::DATE FROM {table}") <= day, (table, column)


def test_every_day_has_sales(dated):
    db, day = dated
    first = date(2023, 1, 1)
    span = rows(db, "SELECT min(sales_date), max(sales_date), count(*) FROM daily_sales")
    assert span == [(first, day, (day - first).days + 1)]


def test_orders_grow_to_about_20000(db):
    years = [count for _, count in rows(db, "SELECT year(ordered_at), count(*) FROM orders GROUP BY 1 ORDER BY 1")]
    assert years == sorted(years)
    assert 18_000 < sum(years) < 22_000


@pytest.mark.parametrize(
    "contradictions",
    [
        "orders o WHERE subtotal_cents IS DISTINCT FROM"
        " (SELECT sum(line_total_cents) FROM order_items WHERE order_id = o.order_id)",
        "orders WHERE total_cents <> subtotal_cents + shipping_fee_cents",
        "orders o WHERE NOT is_test AND status <> 9 AND total_cents IS DISTINCT FROM"
        " (SELECT sum(amount_cents) FROM payments WHERE order_id = o.order_id AND status = 'succeeded')",
        "orders JOIN customers USING (customer_id) WHERE ordered_at < signup_date",
        "orders LEFT JOIN shipments USING (order_id)"
        " WHERE (status = 3) <> (delivered_at IS NOT NULL) OR (status IN (2, 3)) <> (shipped_at IS NOT NULL)",
        "refunds JOIN orders USING (order_id) WHERE status <> 3 OR amount_cents > subtotal_cents",
        "orders LEFT JOIN campaigns c USING (campaign_id) WHERE campaign_id IS NOT NULL"
        " AND (c.name IS NULL OR ordered_at < started_on OR ordered_at::DATE > ended_on)",
        "shipments ANTI JOIN carriers ON carrier = carrier_code",
        "support_tickets ANTI JOIN orders USING (order_id, customer_id) WHERE order_id IS NOT NULL",
        "customer_features f WHERE lifetime_revenue_cents <> (SELECT coalesce(sum(subtotal_cents), 0)"
        " FROM orders WHERE customer_id = f.customer_id AND NOT is_test AND status <> 9)",
    ],
)
def test_tables_agree(db, contradictions):
    assert value(db, f"SELECT count(*) FROM {contradictions}") == 0


def test_same_day_gives_same_data(earlier, tmp_path):
    with duckdb.connect(sample.ensure_generated(tmp_path, EARLIER), read_only=True) as again:
        for table in columns(earlier):
            query = f"FROM {table} ORDER BY ALL"
            assert rows(again, query) == rows(earlier, query), table


def test_later_day_keeps_the_past(earlier, db):
    moving = {
        "orders": "* REPLACE (status = 9 AS status)",
        "staging.orders_raw": "* EXCLUDE (status)",
        "shipments": "* EXCLUDE (delivered_at)",
        "support_tickets": "* EXCLUDE (resolved_at)",
        "campaigns": "* EXCLUDE (ended_on)",
        "customer_features": "customer_id",
    }
    for table in columns(earlier):
        query = f"SELECT {moving.get(table, '*')} FROM {table}"
        assert set(rows(earlier, query)) <= set(rows(db, query)), table
    query = f"SELECT count(*) FROM orders WHERE ordered_at::DATE <= '{EARLIER}'"
    assert value(db, query) == value(earlier, query)


def test_regenerates_only_for_another_day(tmp_path, generated):
    folder = tmp_path / "new" / "home"
    for day in (EARLIER, EARLIER, TODAY, TODAY, EARLIER):
        assert sample.ensure_generated(folder, day) == folder / "sample.duckdb"
        assert (folder / "sample.duckdb").read_text() == str(day)
    assert generated == [EARLIER, TODAY, EARLIER]


def test_regenerates_a_deleted_file(tmp_path, generated):
    sample.ensure_generated(tmp_path, TODAY).unlink()
    assert sample.ensure_generated(tmp_path, TODAY).exists()


def test_simultaneous_callers_generate_once(tmp_path, generated):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: sample.ensure_generated(tmp_path, TODAY).read_text(), range(4)))
    assert found == {str(TODAY)}
    assert generated == [TODAY]


def test_interrupted_generation_keeps_the_old_file_and_does_not_block_the_next(tmp_path, generated):
    def interrupted(path, today):
        path.write_text("half")
        raise KeyboardInterrupt

    path = sample.ensure_generated(tmp_path, EARLIER)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("data.sample.generate.generate", interrupted)
        with pytest.raises(KeyboardInterrupt):
            sample.ensure_generated(tmp_path, TODAY)
    assert path.read_text() == str(EARLIER)
    assert sample.ensure_generated(tmp_path, TODAY).read_text() == str(TODAY)


def test_current_file_is_found_without_importing_duckdb(tmp_path, generated):
    sample.ensure_generated(tmp_path, TODAY)
    script = (
        "import datetime, pathlib, sys; from data import sample;"
        f"sample.ensure_generated(pathlib.Path(sys.argv[1]), {TODAY!r}); assert 'duckdb' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)


MESS = {
    "stale twin": "SELECT max(ordered_at)::DATE = '2024-06-30' FROM orders_legacy",
    "staging duplicates": "SELECT count(*) > count(DISTINCT order_id) FROM staging.orders_raw",
    "staging text": "SELECT DISTINCT typeof(total_cents) = 'VARCHAR' FROM staging.orders_raw",
    "status codes": "SELECT list_sort(list(DISTINCT status)) = [1, 2, 3, 9] FROM orders",
    "test orders": "SELECT bool_or(is_test) FROM orders",
    "items repeat the fee": "SELECT sum(shipping_fee_cents) > (SELECT sum(shipping_fee_cents) FROM orders)"
    " FROM orders JOIN order_items USING (order_id)",
    "payments repeat the fee": "SELECT sum(shipping_fee_cents) > (SELECT sum(shipping_fee_cents) FROM orders)"
    " FROM orders JOIN payments USING (order_id)",
    "null dimensions": "SELECT bool_or(city IS NULL) AND bool_or(acquisition_channel IS NULL) FROM customers",
    "accents": "SELECT bool_or(city = 'São Paulo' AND country_code = 'BR') FROM customers",
    "in transit": "SELECT bool_or(delivered_at IS NULL) FROM shipments",
    "wide table": "SELECT count(*) > 60 FROM (DESCRIBE customer_features)",
}


@pytest.mark.parametrize("kind", MESS)
def test_the_data_has_its_deliberate_flaws(db, kind):
    assert value(db, MESS[kind]) is True


def test_descriptions_match_the_warehouse(db):
    real = columns(db)
    described = {(row["table"], row["column"]): row["description"] for row in read("descriptions.csv")}
    assert {table for table, column in described if not column} == set(real)
    assert [(table, column) for table, column in described if column and column not in real[table]] == []
    assert described["orders_legacy", ""].startswith("Deprecated")
    for table, kinds in real.items():
        for column in kinds:
            if column.endswith("_cents"):
                assert "cents" in described[table, column]


def test_jargon_names_real_columns(db):
    real = columns(db)
    for row in read("jargon.csv"):
        for word in row["meaning"].replace("(", " ").split():
            table, dot, column = word.strip(".,:)").partition(".")
            assert not dot or column in real[table], row["term"]


def test_verified_queries_return_rows(dated):
    db, day = dated
    for entry in read("verified.jsonl"):
        result = rows(db, on_day(entry["sql"], day))
        assert result, entry["question"]
        assert all(None not in row for row in result), entry["question"]


def test_history_queries_run(db):
    for sql in {entry["sql"] for entry in read("history.jsonl")}:
        rows(db, on_day(sql, TODAY))


def test_each_login_reads_most_like_its_own_team():
    tables = defaultdict(set)
    for entry in read("history.jsonl"):
        query = sqlglot.parse_one(entry["sql"], dialect="duckdb")
        ctes = {cte.alias for cte in query.find_all(exp.CTE)}
        tables[entry["user"]] |= {table.name for table in query.find_all(exp.Table)} - ctes
    del tables["dashboard"]
    for user, own in tables.items():
        overlap = {other: len(own & theirs) / len(own | theirs) for other, theirs in tables.items()}
        nearest = sorted(overlap, key=overlap.get)[-3:]
        assert {other.split("_")[0] for other in nearest} == {user.split("_")[0]}
