import csv
import io
import random
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.dialects import DIALECTS
from data.errors import SetupError
from kg.importers.context import ImportContext
from kg.importers.files.reader import read_text
from kg.importers.source_reader import read_source

JARGON = [{"term": "Größe", "meaning": "Size, in cm; rounded"}, {"term": "AOV", "meaning": 'The "average" order'}]
JARGON = [row | {"channel": ""} for row in JARGON]
CLEAN = 'term,meaning\nGröße,"Size, in cm; rounded"\nAOV,"The ""average"" order"\n'


def read(folder, content, name="file.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_source(path, ImportContext(DIALECTS["sqlite"]))
    [(kind, rows)] = found.source.rows.items()
    return SimpleNamespace(kind=kind, rows=rows), found.remarks


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Our glossary,\n,\n" + CLEAN + ",\n\n",
        'sep=;\n Meaning ;TERM;Owner\n"Size, in cm; rounded";Größe;x\n\n"The ""average"" order";AOV;\n',
        'term\tmeaning\nGröße\tSize, in cm; rounded\nterm\tmeaning\nAOV\tThe "average" order\n',
        '{"Term": "Größe", "meaning": "Size, in cm; rounded"}\n\n{"term": "AOV", "meaning": "The \\"average\\" order"}',
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    source, remarks = read(tmp_path, content)
    assert (source.kind, source.rows) == ("jargon", JARGON)
    encodings = {CLEAN.encode("utf-16"): ["read as UTF-16"], CLEAN.encode("cp1252"): ["read as Windows-1252"]}
    assert [remark.partition(".")[0] for remark in remarks] == encodings.get(content, [])


def test_kinds_are_told_apart_by_their_columns(tmp_path):
    described, _ = read(tmp_path, "table,description\norders,One row per order\n")
    assert (described.kind, described.rows) == (
        "descriptions",
        [{"table": "orders", "column": "", "description": "One row per order"}],
    )
    logged, _ = read(tmp_path, "SQL\nSELECT a, b FROM t\n")
    assert (logged.kind, logged.rows[0]["sql"]) == ("queries", "SELECT a, b FROM t")


PLACEHOLDERS = [
    "",
    "no",
    "FALSE",
    "n/a",
    "N.A.",
    "#N/A",
    "#REF!",
    "NaN",
    "\\N",
    "<NA>",
    "(null)",
    "0.0",
    "?",
    "—",
    "[]",
]
PLACEHOLDERS += ["TODO", "to-do", "TODO: ask Dana", "not yet", "Needs review", "in review", "unknown"]
VERIFIERS = ["ana", "Nancy Noto", "#data-team", "yes", "✓", "王芳", "No-eul Kim", "U024BE7LH"]


@pytest.mark.parametrize(
    ("written", "stored"), [*((text, "") for text in PLACEHOLDERS), *((name, name) for name in VERIFIERS)]
)
def test_a_negative_word_in_verified_by_does_not_verify_a_query(tmp_path, written, stored):
    source, _ = read(tmp_path, f"sql,question,Verified By\nSELECT 1,one,{written}\n")
    assert source.rows[0]["verified_by"] == stored


@pytest.mark.parametrize(
    "times",
    [
        ["2024-02-01", "2024-02-13"],
        ["01/02/2024", "13/02/2024"],
        ["02/01/2024", "2/13/24"],
        ["01.02.2024", "13.02.2024"],
        ["1 Feb 2024", "2024-02-13T01:00:00+01:00"],
        ["1706745600", "1707782400000"],
        ["45323", "45335"],
        ["20240201", "20240213000000"],
        ["202402010000", "20240213000000000"],
        ["20240201T000000Z", "20240213 000000"],
        ["1706745600000000", "1707782400000000000"],
        ["2024-01-31 16:00:00 PST", "13 Feb 2024 01:00 GMT+1"],
        ["Thu 01/02/2024", "00:00 13/02/2024"],
        ["February 2024", "2024-02-13 00:00:00.000 +0000"],
    ],
)
def test_times_in_any_spelling(tmp_path, times):
    source, _ = read(tmp_path, "sql,time\n" + "".join(f"SELECT 1,{time}\n" for time in times))
    assert [row["time"] for row in source.rows] == ["2024-02-01T00:00:00+00:00", "2024-02-13T00:00:00+00:00"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows were found"),
        ("a,b\n1,2\n", "term, meaning"),
        ("term,meaning\nAOV,one, two\n", "line 2 has more cells"),
        ('term,meaning\nAOV,"open\nGMV,x\n', "line 2 opens a quote"),
        ("term,meaning\nuser,a\nUsers,b\n", "lines 2 and 3"),
        ("term,meaning,Term\na,b,c\n", "appears twice"),
        ('{"sql": "SELECT 1"}\n{"sql": \n', "line 2 is not JSON"),
        ('{"sql": "SELECT 1"}\n[1]\n', "line 2 is not a JSON object"),
        ("sql,time\nSELECT 1,01/02/2024\n", "line 2: in “01/02/2024” the day and month"),
        ("sql,time\nSELECT 1,soon\n", "line 2: “soon” is not a time"),
        ("sql,time\nSELECT 1,14:30\n", "line 2: “14:30” has no date"),
        ("sql,date,time\nSELECT 1,,2:30 PM\n", "line 2: “2:30 PM” has no date"),
        *(
            (f"sql,time\nSELECT 1,{text}\n", f"“{text}” is not a time")
            for text in ["143000", "93000", "March 5", "Monday", "2024", "2.02611E+13", "2024-02-01 10:00 IST"]
        ),
        (f"term,meaning\n{'t' * 101},a\n", "line 2: the term is over 100"),
        (f"term,meaning\nAOV,{'m' * 2001}\n", "line 2: the meaning of “AOV” is over 2,000"),
        ("term,meaning\n??,a\n", "no letter or digit"),
    ],
)
def test_a_bad_file_names_its_error(tmp_path, content, cause):
    with pytest.raises(SetupError, match=re.escape(cause)):
        read(tmp_path, content)


@given(
    st.datetimes(datetime(1991, 1, 1), datetime(2025, 12, 31), timezones=st.just(UTC)),  # noqa: DTZ001
    st.sampled_from(
        [
            ",%Y%m%d%H%M%S",
            ",%Y%m%d%H%M%S.000",
            ",{seconds}",
            ",{seconds}000",
            "%Y-%m-%d,%H:%M:%S",
            "%Y%m%d,%H%M%S",
            "%d.%m.%Y,%I:%M:%S %p",
            "%d %b %Y,%H:%M:%S UTC",
            "%Y-%m-%d 00:00:00,%H:%M:%S+00",
            "%Y-%m-%d,%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S,\\N",
        ]
    ),
)
def test_any_time_survives_one_column_or_two(tmp_path_factory, moment, form):
    moment = moment.replace(microsecond=0)
    cells = moment.strftime(form).format(seconds=int(moment.timestamp()))
    source, _ = read(tmp_path_factory.getbasetemp(), f"sql,date,time\nSELECT 1,{cells}\n")
    assert source.rows[0]["time"] == moment.isoformat()


@pytest.mark.parametrize(
    "content",
    [
        "QUERY_ID,QUERY_TEXT,USER_NAME,START_TIME\n9,SELECT 1,ana,2024-02-01\n",
        "Query\nquery,querytxt,usename,starttime\n9,SELECT 1,ana,2024-02-01\n",
        '{"query": "SELECT 1", "user_email": "ana", "creation_time": "2024-02-01 00:00:00 UTC"}',
        "query,sql,user,user_name,time,start_time\nwhat?,SELECT 1,ana,bo,2024-02-01,2020-01-01\n",
    ],
)
def test_a_log_keeps_its_warehouses_headings(tmp_path, content):
    source, _ = read(tmp_path, content)
    time = "2024-02-01T00:00:00+00:00"
    assert source.rows == [{"sql": "SELECT 1", "question": "", "user": "ana", "time": time, "verified_by": ""}]


@pytest.mark.parametrize(
    "header", ["database,schema,table,column", "table_catalog,table_schema,table_name,column_name"]
)
def test_a_description_lands_on_the_table_of_its_schema(serve, tmp_path, header):
    script = "CREATE SCHEMA hr; CREATE TABLE orders (id INT); CREATE TABLE hr.orders (id INT)"
    service = serve(script, "duckdb")
    rows = [
        "shop,main,orders,NULL,Sold,",
        "shop,hr,orders,,Given,Bo",
        ",hr,hr.orders,id,Its number,",
        "x,main,orders,,No,",
    ]
    (tmp_path / "docs.csv").write_text("\n".join([f"{header},description,owner", *rows]))
    report = service.knowledge_base.import_files([tmp_path / "docs.csv"])
    tables = [service.open_view().find_table(name) for name in ("orders", "hr.orders")]
    assert [(table.description, table.owner, table.columns[0].description) for table in tables] == [
        ("Sold", "", ""),
        ("Given", "Bo", "Its number"),
    ]
    assert report[-1].endswith("other databases (x)")


def test_half_filled_rows_are_reported(tmp_path):
    source, remarks = read(tmp_path, "term,meaning\nAOV,\nGMV,gross\n")
    assert (len(source.rows), remarks) == (1, ["skipped because term or meaning is empty: line 2"])


CELLS = st.text('ab ,;\t"|\nü東', min_size=1).map(str.strip).filter(bool)


@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_cell_survives_any_separator(tmp_path_factory, cells, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["sql", "user"], *([cell, "me"] for cell in cells)])
    source, _ = read(tmp_path_factory.getbasetemp(), text.getvalue())
    assert [row["sql"] for row in source.rows] == cells


@given(st.binary(max_size=40), st.sampled_from([b"", b"term,meaning\n", b"sql,time\n", b'{"sql": ']))
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, noise, start):
    try:
        assert read(tmp_path_factory.getbasetemp(), start + noise)[0].kind in ("jargon", "queries")
    except SetupError as error:
        assert "file.csv: " in str(error)  # noqa: PT017


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_in_any_mix_of_scripts_is_read_as_it_was_written(tmp_path, encoding):
    rng = random.Random(0)
    path = tmp_path / "terms.csv"
    for _ in range(150):
        words = rng.choices(
            ["über", "彪蓟跟撂", "€", "çà", "Привет", "🙂", "the total of an order, " * 9], k=rng.randint(0, 6)
        )
        text = " ".join(words)
        path.write_text(text, encoding)
        assert read_text(path) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TABLE_SCHEMA,TABLE_NAME,COLUMN_NAME,COMMENT\nhr,staff,pay,Gross", [("hr.staff", "pay", "Gross")]),
        ("table_name,column_name,remarks\nstaff,pay,Gross", [("staff", "pay", "Gross")]),
        ("TABLE_NAME,TABLE_COMMENT\nstaff,People", [("staff", "", "People")]),
        ("table,comment,description\nstaff,Check this,People", [("staff", "", "People")]),
        (
            "TABLE_NAME,TABLE_COMMENT,COLUMN_NAME,COLUMN_COMMENT\nstaff,People,id,\nstaff,People,pay,Gross",
            [("staff", "", "People"), ("staff", "pay", "Gross")],
        ),
    ],
)
def test_a_catalog_keeps_its_heading_for_comments(tmp_path, text, expected):
    source, _ = read(tmp_path, text)
    assert [(row["table"], row["column"], row["description"]) for row in source.rows] == expected


def test_a_log_with_comments_is_not_a_catalog(tmp_path):
    source, _ = read(tmp_path, "table_name,query_text,comment\nstaff,SELECT 1,slow")
    assert [row["sql"] for row in source.rows] == ["SELECT 1"]
