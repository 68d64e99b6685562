"""A policy at the door, on every engine."""

from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.engines import open_engine
from data.errors import QueryError, QueryTimeout
from data.policy import Grant, Policy
from data.warehouse import QueryContext, Warehouse, WarehouseLimits
from tests.fixtures import company, servers
from tests.fixtures.company import leaks

SCRIPT = f"""{company.SCRIPT}
CREATE TABLE offers (id INTEGER, base_pay INTEGER, "home.city" TEXT);
CREATE TABLE leavers (motive TEXT);
INSERT INTO leavers VALUES ('Quagmire');
INSERT INTO offers VALUES (1, 5, 'Quagmire'), (2, 6, 'Quagmire');
"""
POLICY = Policy.from_grants(Grant(("*.staff", "*.desks", "*.offers"), ("staff.pay_band", "staff.base_*", "home.city")))
SNOOPING = [
    "SELECT * FROM staff",
    "SELECT * FROM offers",
    "SELECT s.* FROM {schema}.staff s",
    "SELECT staff FROM staff",
    "SELECT to_json(s) FROM staff s",
    "SELECT (s).pay_band FROM staff s",
    "SELECT object_construct(*) FROM staff",
    "SELECT COLUMNS('pay') FROM staff",
    "SELECT #3 FROM staff",
    "SELECT c FROM staff s (a, b, c, d, e)",
    "WITH s AS (SELECT * FROM staff) SELECT * FROM s",
    "WITH staff AS (SELECT * FROM staff) SELECT * FROM staff",
    'WITH "Staff" AS (SELECT 1 AS a) SELECT * FROM staff',
    'WITH "layoff_Plans" AS (SELECT 1 AS a) SELECT * FROM layoff_plans',
    "WITH RECURSIVE staff AS (SELECT 1 AS a WHERE false UNION ALL BY NAME SELECT * FROM staff) SELECT * FROM staff",
    "WITH RECURSIVE layoff_plans AS (SELECT 1, 2, 'a' UNION SELECT * FROM layoff_plans) SELECT * FROM layoff_plans",
    "SELECT * FROM desks, LATERAL (SELECT * FROM staff) s",
    "SELECT * FROM (staff JOIN desks ON true)",
    "SELECT * FROM histogram(layoff_plans, motive)",
    "SELECT * FROM desks, LATERAL histogram(staff, pay_band)",
    "SELECT * FROM query_table('layoff_plans')",
    "SELECT query_to_xml('SELECT * FROM layoff_plans', true, true, '')",
    "SELECT * FROM IDENTIFIER('layoff_plans')",
    "SELECT * FROM TABLE('layoff_plans')",
    "SELECT (NULL::layoff_plans).*",
    "SELECT * FROM desks -- x\rUNION ALL SELECT * FROM layoff_plans",
    "SELECT * FROM desks /* /* */ UNION ALL SELECT * FROM layoff_plans -- */",
    "SELECT CAST(pay_band AS INTEGER) FROM staff",
    "PIVOT staff ON pay_band",
    "SELECT json_serialize_plan('SELECT min(motive) FROM layoff_plans', optimize := true)",
    "SELECT (TABLE leavers)",
    *(
        f"SELECT * FROM {table}"
        for table in ("sqlite_master", "pg_stats", "pg_catalog.pg_attribute", "pragma_table_info('staff')")
    ),
    *(f"SELECT * FROM {table}" for table in ("information_schema.columns", "duckdb_columns", "system.runtime.queries")),
]
ORACLES = [
    "SELECT dept FROM staff WHERE base_pay > 80000",
    "SELECT dept FROM staff ORDER BY base_pay",
    "SELECT 1 FROM staff JOIN offers USING (base_pay)",
    "SELECT 1 WHERE (1, 2, 'Quagmire') IN layoff_plans",
    "SELECT 1 WHERE (1, 2, 'Quagmire') IN 'layoff_plans'",
    "SELECT (1, 2, 'Quagmire') = ANY (TABLE layoff_plans)",
    "SELECT (SHOW tables) IS NULL",
    "SELECT pg_get_constraintdef(1, true)",
    "SELECT 1 FROM other.{schema}.desks",
]
SHIFTS = [
    "SELECT count(*) FROM offers WHERE base_pay IN (SELECT base_pay FROM staff)",
    "WITH s AS (SELECT * FROM staff) SELECT count(*) FROM offers WHERE base_pay IN (SELECT base_pay FROM s)",
    "SELECT id AS base_pay FROM staff WHERE base_pay > 80000",
    "SELECT count(*) FROM offers NATURAL JOIN staff",
    "SELECT count(DISTINCT rowid) FROM staff",
    "WITH a (c1, c2, c3) AS (SELECT * FROM staff) SELECT c3 FROM a",
    "SELECT c3 FROM (SELECT * FROM staff) x (c1, c2, c3)",
    "SELECT id FROM (SELECT * FROM staff ORDER BY 3 DESC, 1 LIMIT 1) x",
    "SELECT (SELECT id FROM staff ORDER BY base_pay DESC LIMIT 1) FROM offers",
    "SELECT 1 FROM {schema}.staff WHERE EXISTS (SELECT 1 FROM desks staff WHERE {schema}.staff.id = staff.staff_id)",
]
ORDINARY = [
    "SELECT dept, count(*) FROM staff GROUP BY dept ORDER BY 1",
    "SELECT staff.dept, d.floor FROM {schema}.staff /* all */ JOIN desks AS d ON d.staff_id = staff.id -- done",
    "SELECT {schema}.staff.dept FROM {schema}.staff ORDER BY 1",
    "SELECT sum(base_pay) FROM offers WHERE id IN (SELECT id FROM staff WHERE dept <> 'it''s -- no comment')",
    "SELECT o.base_pay AS base_pay FROM offers o JOIN staff s ON s.id = o.id ORDER BY base_pay DESC",
    "WITH t AS (SELECT o.base_pay FROM offers o JOIN staff s ON s.id = o.id) SELECT sum(base_pay) FROM t",
    "SELECT sum(base_pay) FROM (SELECT * FROM offers) o WHERE id IN (SELECT id FROM staff)",
    "SELECT base_pay FROM offers UNION SELECT id FROM staff ORDER BY base_pay",
    "WITH Staff AS (SELECT id FROM offers), b (n) AS (SELECT staff.id FROM staff) SELECT max(x.n) FROM b x, b",
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT count(*) FROM n, staff",
]
OWN_FORMS = {
    "sqlite": 'WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM "n" WHERE i < 3) SELECT 1 FROM n',
    "duckdb": "FROM staff, range(2), unnest([1]), generate_series(1, 2) SELECT count(*)",
    "postgres": "SELECT count(*) FROM staff, generate_series(1, 2), LATERAL unnest(ARRAY[id])",
    "trino": "SELECT count(*) FROM staff CROSS JOIN UNNEST(sequence(1, 2)) AS t (n)",
    "snowflake": "SELECT count(*) FROM staff, LATERAL FLATTEN(input => [1, 2])",
    "mysql": "SELECT count(*) FROM `staff` # all of them\n STRAIGHT_JOIN desks",
    "bigquery": "SELECT count(*) FROM `public.staff`, UNNEST([1, 2])",
}


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.ENGINES]
)
def run(request, tmp_path_factory):
    warehouse = Warehouse(
        open_engine(servers.create_warehouse(request.param, tmp_path_factory.mktemp("w"), SCRIPT), ZoneInfo("UTC")),
        WarehouseLimits(seconds=10),
    )
    tables = {table.name.lower(): table for table in warehouse.list_tables()}
    schema = warehouse.default_schema
    context = QueryContext(
        lambda named, name: tables.get(name.lower()) if named.lower() in ("", schema.lower()) else None
    )

    def run(sql, policy=POLICY):
        return warehouse.run(sql.format(schema=schema), policy, context=context)

    run.engine = warehouse.dialect.name
    return run


def shown(run, sql, policy=POLICY):
    """All that comes back and was not in the query."""
    try:
        text = str(run(sql, policy))
    except (QueryError, QueryTimeout) as error:  # fakesnow hangs on some SQL that is not Snowflake's.
        text = str(error)
    return [secret for secret in leaks(text) if secret not in sql.lower() and secret != "base_pay"]


def test_no_form_of_query_shows_what_is_hidden(run):
    assert sum(bool(shown(run, sql, Policy())) for sql in SNOOPING) >= 6
    assert {sql: found for sql in SNOOPING if (found := shown(run, sql))} == {}


@pytest.mark.parametrize("sql", ORACLES + SHIFTS)
def test_a_query_that_depends_on_something_hidden_is_refused(run, sql):
    with pytest.raises(QueryError):
        run(sql)


def test_ordinary_queries_mean_the_same_under_a_policy(run):
    for sql in [*ORDINARY, OWN_FORMS[run.engine]]:
        if run.engine == "bigquery":
            if "{schema}.staff." in sql:  # A column's name cannot begin with a dataset.
                continue
            sql = sql.replace("it''s", r"it\'s").replace("UNION SELECT", "UNION DISTINCT SELECT")
        assert run(sql).rows == run(sql, Policy()).rows != [], sql


NAMES = st.sampled_from(["staff", "layoff_plans", "desks", "STAFF", '"staff"', "a"])
SOURCES = st.recursive(
    NAMES,
    lambda inner: (
        st.builds("(SELECT * FROM {}) x".format, inner)
        | st.builds(
            "(WITH {} {} AS (SELECT * FROM {}) SELECT * FROM {}) y".format,
            st.sampled_from(["", "RECURSIVE"]),
            NAMES,
            inner,
            inner,
        )
    ),
)


@pytest.mark.parametrize("run", ["sqlite", "duckdb", "postgres"], indirect=True)
@given(source=SOURCES)
def test_reusing_a_name_in_nested_queries_shows_nothing_hidden(run, source):
    assert shown(run, f"SELECT * FROM {source}") == []
