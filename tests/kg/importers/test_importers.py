import csv
import io
import random
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.errors import SetupError
from kg.importers.file_reader import read_text
from kg.importers.source_reader import read_source

JARGON = [{"term": "Größe", "meaning": "Size, in cm; rounded"}, {"term": "AOV", "meaning": 'The "average" order'}]
JARGON = [row | {"channel": ""} for row in JARGON]
CLEAN = 'term,meaning\nGröße,"Size, in cm; rounded"\nAOV,"The ""average"" order"\n'


def read(folder, content, name="file.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_source(path, "sqlite")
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
    assert (source.kind, source.rows, remarks) == ("jargon", JARGON, [])


def test_kinds_are_told_apart_by_their_columns(tmp_path):
    described, _ = read(tmp_path, "table,description\norders,One row per order\n")
    assert (described.kind, described.rows) == (
        "descriptions",
        [{"table": "orders", "column": "", "description": "One row per order"}],
    )
    logged, _ = read(tmp_path, "SQL\nSELECT a, b FROM t\n")
    assert (logged.kind, logged.rows[0]["sql"]) == ("queries", "SELECT a, b FROM t")


@pytest.mark.parametrize(("written", "stored"), [("ana", "ana"), ("no", ""), ("FALSE", ""), ("n/a", ""), ("", "")])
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
    ],
)
def test_a_bad_file_names_its_error(tmp_path, content, cause):
    with pytest.raises(SetupError, match=re.escape(cause)):
        read(tmp_path, content)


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
