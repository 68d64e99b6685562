"""What people paste into /fix, and what they are shown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.core.question import Question
from agents.tools.extract_sql import contains_sql, split_sql_and_remark
from kg.sql_checks.repairs.difference import describe_difference
from tests.fakes.replies import repair
from tests.fixtures import servers

SCRIPT = """
CREATE TABLE events (id INTEGER, kind TEXT, clicks INTEGER, note TEXT, "Unit Price" INTEGER);
INSERT INTO events VALUES (1, 'click', 3, 'a', 10), (2, 'view', 0, 'b', 20), (3, 'note', 5, NULL, 30);
"""
SCHEMAS = """
CREATE SCHEMA raw; CREATE SCHEMA marts;
CREATE TABLE raw.users AS SELECT 1 AS n; CREATE TABLE marts.users AS SELECT 2 AS n;
CREATE TABLE marts.totals AS SELECT 3 AS n;
"""
SQL = "SELECT a\nFROM t\nWHERE b = 'it''s'"
ERRORS = [
    "SQL compilation error: error line 1 at position 7\ninvalid identifier 'A'",
    "002003 (42S02): SQL compilation error:\nObject 'T' does not exist or not authorized.",
    "snowflake.connector.errors.ProgrammingError: 000904 (42000): invalid identifier 'A'",
    "Numeric value 'abc' is not recognized",
    "Query 20240305_101500_00007_abcde failed: line 1:8: Column 'a' cannot be resolved",
    "SQL Error [47]: Query failed (#20240305_1): line 1:8: Column 'a' cannot be resolved",
    "TrinoUserError(type=USER_ERROR, name=COLUMN_NOT_FOUND, message=\"line 1:8: Column 'a'\")",
    "line 1:8: mismatched input 'FROM'. Expecting: <expression>",
    'ERROR:  column "a" does not exist\nLINE 1: SELECT a\n               ^\nHINT:  Perhaps you meant "t.b".',
    '[42703] ERROR: column "a" does not exist\n  Position: 8',
    'column "a" does not exist',
    'Binder Error: Referenced column "a" not found in FROM clause!\n\nLINE 1: SELECT a\n               ^',
    "Parse error: no such column: a\n  SELECT a FROM t\n         ^--- error here",
    'near "FROM": syntax error',
    "ERROR 1146 (42S02): Table 'shop.t' doesn't exist",
    "Error Code: 1054. Unknown column 'a' in 'field list'",
    "Msg 207, Level 16, State 1, Line 1\nInvalid column name 'a'.",
    "Unrecognized name: a at [1:8]",
    "SELECT list expression references column a which is neither grouped nor aggregated at [1:8]",
    'ORA-00904: "A": invalid identifier',
    "[UNRESOLVED_COLUMN.WITH_SUGGESTION] A column with name `a` cannot be resolved.",
    "Code: 47. DB::Exception: Missing columns: 'a'",
    "Database Error in model t (models/t.sql)\n  column a does not exist",
    "Some future engine says: no",
]


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    services = {}

    def fix_on(text, engine="duckdb"):
        if engine not in services:
            folder = tmp_path_factory.mktemp(engine)
            services[engine] = servers.open_service(engine, folder, SCRIPT + (SCHEMAS if engine == "duckdb" else ""))
        return services[engine].answer(Question(text, intent="fix"))

    return fix_on


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize(
    "layout",
    [
        "{sql}\n{error}",
        "{sql}\n\n{error}",
        "{error}\n{sql}",
        "```\n{error}\n\n{sql}\n```",
        "```\n{sql}\n{error}\n```",
        "```text\n{error}\n```\n```tsql\n{sql}\n```",
        "{sql}\n```{error}```",
    ],
)
def test_an_error_is_no_part_of_the_query(layout, error):
    sql, remark = split_sql_and_remark(layout.format(sql=SQL, error=error))
    assert sql == SQL
    assert " ".join(error.split()) in " ".join(remark.split())


@pytest.mark.parametrize(
    "message",
    [
        *(f"```{tag}\n{SQL}\n```" for tag in ("mysql", "plpgsql", "sql+jinja", "t-sql", "{sql}")),
        f"```bigquery {SQL}```",
        f"~~~sql\n{SQL}\n~~~",
        f"````sql\r\n{SQL}\r\n````",
        f"shop=> {SQL}",
        f"{SQL}\nwhy does this fail?",
        f'```sql title="my query"\n{SQL}```',
        f"with this one I'm stuck\n{SQL}",
        f"{SQL} SQL compilation error: invalid identifier 'A'",
        f"Error: no such column: a {SQL}",
        f"Query 1_a failed: line 1:8: Column 'a' cannot be resolved\n{SQL}\n\n{SQL}",
    ],
)
def test_a_query_is_found_in_any_wrapping(message):
    assert split_sql_and_remark(message)[0] == SQL
    assert contains_sql(message)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT\na FROM t",
        "SELCT\na FROM t",
        "FROM t\nSELECT a",
        "SELECT a FROM `t`",
        "SELECT a FROM t;\nWHERE b = 1",
        "SELECT payload:error:code, error:message FROM t",
        "SELECT a,\n  b AS \"not found\",\n  'Error: x' AS c -- does not exist\nFROM t",
        "SELECT a FROM t\nWHERE NOT found\n  AND b",
        "SELECT a FROM t WHERE a AND\n  NOT found\n  AND b",
        "SELECT a FROM t\n\nWHRE a is not null",
        "SELECT a FROM t WHERE b = '\nDivision by zero\n'",
        "INSERT INTO u\nSELECT a FROM t",
        "SEL a FROM u UNION\nSELECT a FROM t",
        "SELECT a FROM t WHERE `with tax` > 1",
    ],
)
def test_no_part_of_a_query_is_taken_for_an_error_or_a_tag(sql):
    assert split_sql_and_remark(sql) == (sql, "")
    assert split_sql_and_remark(f"```{sql}```") == (sql, "")


@pytest.mark.parametrize("engine", servers.ENGINES)
@pytest.mark.parametrize(
    ("typed", "rows"),
    [
        ("SELECT TOP 1 id FROM events ORDER BY clicks DESC; -- the best", [[3]]),
        ("SELECT DISTINCT TOP (2) id FROM events\nORDER BY id -- the first", [[1], [2]]),
        ("SELECT sum(id) FROM (SELECT TOP 2 id FROM events ORDER BY id DESC) best WHERE id < 3", [[2]]),
        ("SELECT TOP 1 [e].[Id], [unit price] AS [The Price] FROM [dbo].[Events] [e] ORDER BY [The Price]", [[1, 10]]),
        ("SELECT count([note]) FROM events", [[2]]),
        ("SELECT sum(`Unit Price`) AS `order` FROM `events` WHERE `kind` <> '`[x]`'", [[60]]),
        ('SELECT count(*) FROM events WHERE kind IN ("view", "click")', [[2]]),
        ('SELECT count(*) FROM events WHERE "click" = kind', [[1]]),
        ('SELECT count(*) FROM events WHERE kind IN ("view", "note")', [[2]]),
        ('SELECT `id` FROM events WHERE kind = "note"', [[3]]),
        ('SELECT sum("clcks") FROM events', [[8]]),
        ("""SELECT "id" FROM events WHERE "kind" = 'click' AND "clicks" < "id" * 100""", [[1]]),
        (
            "{{ config(post_hook=\"analyze {{ this }}\") }}\n{# a 'note #}\nSELECT count(*) FROM {{ref('events')}}",
            [[3]],
        ),
        ("SELECT count(*) FROM {{ source('app', \"events\") }} -- {{ later }} :x", [[3]]),
    ],
)
def test_another_tools_syntax_is_repaired(fix, engine, typed, rows):
    answer = fix(typed, engine)
    assert answer.result, answer.issues
    assert answer.result.rows == rows


@pytest.mark.parametrize(
    ("typed", "rows"),
    [
        ("SELECT n FROM {{ source('raw', 'users') }}", [[1]]),
        ("SELECT n FROM {{ ref('package', 'totals') }}", [[3]]),
        ("SELECT n FROM `marts.totals`", [[3]]),
        ("SELECT [n][1], len([n]) FROM marts.total", [[3, 1]]),
        ("SELECT len([n - 1]) FROM marts.totals", [[1]]),
        ("SELECT [1, 2, 3][n:n][1], {a:n}.a, '{{1,2}}', n::text FROM marts.totals", [[3, 3, "{{1,2}}", "3"]]),
    ],
)
def test_schemas_are_found_and_lists_stay_lists(fix, typed, rows):
    assert fix(typed).result.rows == rows


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    "typed",
    [
        "SELECT TOP 50 PERCENT id FROM events",
        "SELECT TOP 1 WITH TIES id FROM events ORDER BY clicks",
        "SELECT TOP 1 id FROM events UNION ALL SELECT 9",
        "SELECT 9 UNION ALL SELECT TOP 1 id FROM events",
        'SELECT "click" AS label FROM events',
        'SELECT coalesce(note, "notes") FROM events',
        'SELECT CASE WHEN id = 1 THEN "click" END FROM events',
        'SELECT id FROM events WHERE note = "kinds"',
        'SELECT id FROM events WHERE id = "missing"',
        "SELECT id FROM events WHERE kind = click",
        "SELECT id FROM events WHERE kind = `no such name`",
        "SELECT substr(kind,, 2) FROM events",
        "SELECT strftime(month, note) FROM (SELECT '%Y' AS months, CURRENT_DATE AS note) t",
    ],
)
def test_what_has_two_readings_is_not_guessed(fix, engine, typed):
    answer = fix(typed, engine)
    assert (answer.status, answer.sql) == ("failed", None)


@pytest.mark.parametrize(
    ("condition", "is_doubted"),
    [
        ('kind = "note"', True),
        ('kind IN ("view", "id")', True),
        ('"kind" = "kind"', False),
        ("\"note\" = 'a'", False),
    ],
)
def test_text_that_is_read_as_a_column_gets_a_warning(fix, condition, is_doubted):
    answer = fix(f"SELECT id FROM events WHERE {condition}", "sqlite")
    assert ("quoted_column" in [issue.code for issue in answer.issues]) == is_doubted


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("condition", "variable"),
    [
        *((f"id = {name}", name) for name in (":least", "$1", "$least", "@least", "?", "%s", "%(least)s", "{least}")),
        *((f"id = {name}", name) for name in ("${least}", "${TABLE}", "{{least}}", "{{ var('least', 1) }}")),
        *((f"kind = '{name}'", name) for name in ("{{ kind }}", "${kind}", "{{ var('kind') }}", "{{ params.kind }}")),
        ("kind LIKE '%{{word}}%'", "{{word}}"),
        ("TRUE [[AND kind = {{kind}}]]", "{{kind}}"),
        ("{% condition kind %} kind {% endcondition %}", "{% condition kind %}"),
        ("id IN (SELECT id FROM {{ ref('nothing') }})", "{{ ref('nothing') }}"),
    ],
)
def test_a_template_variable_is_named(fix, engine, condition, variable):
    answer = fix(f"SELECT id FROM events WHERE {condition}", engine)
    assert (answer.status, answer.sql) == ("declined", None)
    assert f"`{variable}`" in answer.summary


def test_a_ref_that_fits_two_tables_names_both(fix):
    assert "`marts.users` or `raw.users`" in fix("SELECT n FROM {{ ref('users') }}").summary


def test_only_the_errors_that_remain_are_listed(fix):
    [issue] = fix("SELECT TOP 1 nvl(id, 0), regexp_substr(note, 'a') FROM `events`").issues
    assert issue.message.startswith("`regexp_substr` is not among the functions")
    assert "Did you mean" not in issue.message


def test_every_change_by_the_model_is_shown_whatever_it_says(keyed, api):
    api.script(repair("SELECT sum(total)\nFROM orders\nLIMIT 5", "I only corrected a name."))
    answer = keyed.answer(Question("SELECT sum(amount)\nFROM orders\nWHERE NOT is_test", intent="fix"))
    assert answer.changes == ["Line 1: `amount` → `total`", "Line 3: `WHERE NOT is_test` → `LIMIT 5`"]


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        ("SELECT  a,\n b FROM t WHERE c = 'x y'", []),
        ("SELECT a, b FROM t WHERE c = 'x  y'", ["Line 1: `'x y'` → `'x  y'`"]),
        ("SELECT a, b FROM t", ["Line 1: removed `WHERE c = 'x y'`"]),
        ("SELECT DISTINCT a, b FROM t WHERE c = 'x y'", ["Line 1: added `DISTINCT` after `SELECT`"]),
    ],
)
def test_a_difference_leaves_out_only_layout(after, lines):
    assert describe_difference("SELECT a, b FROM t WHERE c = 'x y'", after) == lines


WORDS = st.lists(st.sampled_from(["a", "b", "'c d'", "(", ")", ">=", "OR", "1"]))


@given(WORDS, WORDS)
def test_every_word_that_comes_or_goes_is_in_the_difference(before, after):
    lines = describe_difference(" ".join(before), "\n".join(after))
    assert bool(lines) == (before != after)
    for word in set(before) ^ set(after):
        assert any(word in " ".join(line.split("`")[1::2]) for line in lines)


PIECES = ["SELECT", "TOP 1", "id", "FROM events", "nvl(", "year(", ")", ",", "`", "[", "]", '"', "'", "{{", "}}", "\n"]


@given(st.lists(st.sampled_from([*PIECES, "```", "Error:", ":x", "WHERE kind =", '"click"']), min_size=1, max_size=12))
def test_any_paste_gets_a_reply_and_only_sql_that_ran(fix, pieces):
    answer = fix("SELECT " + " ".join(pieces), "sqlite")
    assert answer.summary
    assert not answer.interrupted
    assert (answer.sql is None) == (answer.result is None)
