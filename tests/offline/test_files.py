"""However a table was saved, it is read as the clean file is, or refused with the cause."""

import gzip
import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftseal
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput
from driftseal.files import read
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise
from driftseal.rows.vocabulary import Vocabulary

TABLE = {
    "at": ["2026-03-01", "2026-03-02", "2026-03-23", "2026-03-24"],
    "amount": [1234.5, -2.25, None, 1_000_000.0],
    "zip": ["01234", "10001", "01234", None],
    "city": ["Zürich", "Rome, Italy", "Zürich", "Oslo"],
}
HEADER = "at,amount,zip,city\n"
ROWS = """2026-03-01,1234.5,01234,Zürich
2026-03-02,-2.25,10001,"Rome, Italy"
2026-03-23,,01234,Zürich
2026-03-24,1000000,,Oslo
"""
CLEAN = HEADER + ROWS
GERMAN = """at;amount;zip;city
01.03.2026;1.234,5;01234;Zürich
02.03.2026;-2,25;10001;Rome, Italy
23.03.2026;NA;01234;Zürich
24.03.2026;1.000.000;NA;Oslo
"""
RECORDS = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)

SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "semicolons and decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "spaces between thousands": GERMAN.replace("1.234", "1\u00a0234").replace(
        "1.000.000", "1 000 000"
    ),
    "commas between thousands": CLEAN.replace("1234.5", '"1,234.5"').replace(
        "1000000", '"1,000,000"'
    ),
    "accounts": CLEAN.replace("1234.5", "$1234.5")
    .replace("-2.25", "($2.25)")
    .replace("1000000", "$1000000"),
    "title": "Payments, March\n\n" + CLEAN,
    "padded title": "Payments,,,\nExported,2026-04-01,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "When,What,,\n" + CLEAN,
    "units": HEADER + ",EUR,,\n" + ROWS,
    "total": CLEAN + "Total,1001232.25,,\n(4 rows)\n",
    "blank rows": CLEAN.replace("Zürich\n", "Zürich\n\n  \n,,,\n") + ",,,\n",
    "joined files": CLEAN.replace("2026-03-23", HEADER + "2026-03-23"),
    "header case and spaces": " AT,Amount , ZIP,City\n" + ROWS,
    "space after commas": CLEAN.replace(",", ", ").replace(",  Italy", ", Italy"),
    "comma after each line": CLEAN.replace("\n", ",\n"),
    "comma after each row": HEADER + ROWS.replace("\n", ",\n"),
    "R's row labels": HEADER
    + "".join(f'"{at}",{row}\n' for at, row in enumerate(ROWS.splitlines(), 1)),
    "words for missing": CLEAN.replace("23,,", "23,?,").replace(",,Oslo", ",NULL,Oslo"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "JSON Lines": LINES,
    "JSON Lines, gzipped": gzip.compress(LINES.encode()),
    "JSON Lines of mixed types": LINES.replace("1234.5", '"1234.5"').replace('"10001"', "10001"),
    "JSON array": json.dumps(RECORDS, indent=2),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, like=None):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, like)

    return save


def rows(frame):
    columns = normalise(frame, Layout(("amount",), ("zip", "city")), Columns(time="at")).to_pydict()
    codes = Vocabulary(["01234", "10001", "__MISSING__"], False).codes(
        pa.chunked_array([columns["categorical.zip"]])
    )
    return columns | {"categorical.zip": codes}


def times(frame):
    return normalise(frame, Layout(), Columns(time="at"))["event_time"].to_pylist()


def numbers(frame, name="x"):
    return normalise(frame, Layout((name,)), Columns())[0].to_pylist()


def texts(frame, name="x"):
    return normalise(frame, Layout((), (name,)), Columns())[0].to_pylist()


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_tables_rows(saved, way):
    np.testing.assert_equal(rows(saved(SAVED[way])), rows(read(TABLE)))


@pytest.mark.parametrize("way", ["clean", "semicolons and decimal commas", "JSON Lines"])
def test_a_reference_shows_its_kinds(saved, way):
    frame = saved(SAVED[way])
    types = [str(frame.column(name).type).partition("[")[0] for name in TABLE]
    assert types == ["timestamp", "double", "string", "string"]


def test_parquet_and_arrays(tmp_path):
    pd.DataFrame(TABLE, index=[9, 5, 7, 1]).to_parquet(tmp_path / "table.PARQUET")
    assert read(tmp_path / "table.PARQUET").names == list(TABLE)
    np.save(tmp_path / "vectors.npy", np.eye(3))
    np.testing.assert_equal(read(tmp_path / "vectors.npy").column("embedding"), np.eye(3))


def test_without_a_header_columns_go_by_their_order(saved):
    assert saved("A title\n" + ROWS).names == ["column1", "column2", "column3", "column4"]
    np.testing.assert_equal(rows(saved(ROWS, like=saved(CLEAN))), rows(read(TABLE)))
    assert texts(saved(CLEAN, like=saved(ROWS)), "column4") == TABLE["city"]
    with pytest.raises(BadInput, match="no header, and 2 columns where the reference has 4"):
        saved("1,2.5\n3,4\n", like=saved(CLEAN))


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        ("colour,size\nred,S\nblue,M\nred,M\n", ["colour", "size"], 3),
        ("red,S\nblue,M\nred,M\nblue,S\n", ["column1", "column2"], 4),
        ("0,1,2\n0.5,1.5,2\n0.25,1,3\n", ["0", "1", "2"], 2),
        (",x\n0,1.5\n1,oops\n2,2.5\n3,1\n", ["column1", "x"], 4),
        ("x,y\nNA,NA\n1,2\n3,4\n", ["x", "y"], 3),
        ("x,note\n1,a;b\n2,c;d\n", ["x", "note"], 2),
        ("x\n1,5\n2,25\n3\n4,5\n", ["x"], 4),
        ("label\nyes\nno\nyes\n", ["label"], 3),
        ("true,pred\ntrue,false\nfalse,true\ntrue,true\n", ["true", "pred"], 3),
        ("1,2,3\n4,oops,6\n7,8,9\n1,1,1\n2,2,2\n", ["column1", "column2", "column3"], 5),
        ("1.5e+00 -2.0e-01\n2.5e+00 nan\n", ["column1", "column2"], 2),
        ("x,y\n1,Part\n2,Sum\n", ["x", "y"], 2),
        ("x,y\n", ["x", "y"], 0),
        ("ORCID,y\n1,2\n3,4\n", ["ORCID", "y"], 2),
    ],
)
def test_the_header_is_told_from_the_rows(saved, content, names, count):
    frame = saved(content)
    assert (frame.names, frame.count) == (names, count)


def test_the_policy_and_not_the_file_says_what_a_column_is(saved):
    assert texts(saved("x,y\n007,1\n1.10,2\n")) == ["007", "1.10"]
    np.testing.assert_equal(numbers(saved("x,y\n,1\n,2\n")), [math.nan] * 2)
    assert numbers(saved("x,y\n1.5,1\n#DIV/0!,2\n2,3\n")) == [1.5, math.inf, 2]
    assert numbers(saved("x,y\n45%,1\n5%,2\n")) == [0.45, 0.05]


def test_one_bad_value_leaves_a_reference_column_numeric(saved, caplog):
    frame = saved("x,y\n" + "".join(f"{at}.5,a\n" for at in range(30)) + "oops,a\n")
    assert frame.column("x").type == "double"
    assert numbers(frame)[-1] == math.inf
    assert "such as 'oops' in row 31" in caplog.text


def test_a_doubtful_mark_is_settled_by_the_file_then_the_reference_or_refused(saved):
    doubtful = "x;y\n1.234;1\n2.500;2\n"
    assert numbers(saved(doubtful.replace(";2", ";2,5"))) == [1234, 2500]
    assert numbers(saved(doubtful.replace(";2", ";2.5"))) == [1.234, 2.5]
    assert numbers(saved(doubtful, like=saved(GERMAN))) == [1234, 2500]
    assert numbers(saved(doubtful.replace(";", ","), like=saved(GERMAN))) == [1.234, 2.5]
    with pytest.raises(BadInput, match=r"1\.234 in 'x' could be 1234 or"):
        numbers(saved(doubtful))


def test_a_doubtful_date_is_settled_by_the_reference_or_refused(saved):
    doubtful = "at,x\n03-04-2026,1\n"
    assert times(saved(doubtful, like=saved(doubtful + "23-04-2026,2\n")))[0].month == 4
    with pytest.raises(BadInput, match="could have its day or its month first"):
        times(saved(doubtful))


def test_na_among_place_codes_is_a_place(saved):
    def listed(cells):
        file = saved("x,y\n" + "".join(f"{cell},1\n" for cell in cells * 20))
        return set(driftseal.fit(file).policy.input.categories["x"]) - {"__MISSING__", "__OTHER__"}

    assert listed(["EU", "NA", "APAC", ""]) == {"EU", "NA", "APAC"}
    assert listed(["red", "NA", "None"]) == {"red", "None"}


def test_an_outage_of_empty_rows_is_missing_data_and_not_spacing(saved):
    assert np.isnan(numbers(saved("x,y\n" + "1,2\n,\n" * 20 + "1,2\n"))).sum() == 20
    np.testing.assert_equal(numbers(saved("x\n1\n\n3\n\n")), [1, math.nan, 3])


def test_lists_and_nested_keys(saved):
    lists = saved('v,y\n"[0.5, 1]",1\n[ 2.  -1.5],2\n')
    assert lists.column("v").to_pylist() == [[0.5, 1], [2, -1.5]]
    assert numbers(lists, "v.mean") == [0.75, 0.25]
    users = saved('{"user": {"age": 30}}\n{"user": {"age": "31"}}\n')
    assert numbers(users, "user.age") == [30, 31]


def test_a_column_that_arrow_cannot_hold_is_refused_with_the_way_out():
    with pytest.raises(BadInput, match="Int128, cast it"):
        read(pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128)}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (CLEAN + "2026-03-25,1,2,3,4,5\n", "line 6 has 6 cells where the others have 4"),
        (
            CLEAN + '2026-03-25,1,2,"Oslo\n' + ROWS.replace('"Rome, Italy"', "Rome"),
            "quote in row 5 is never closed",
        ),
        ("x,x\n1,2\n", "two columns are named 'x'"),
        (LINES + "{oops\n", "line 5 is not JSON"),
        ('{"x": ' + "[" * 100_000, "nested too deeply"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "ended before"),
        (b"PK\x03\x04", "workbook"),
        (b"\x28\xb5\x2f\xfd", "Zstandard"),
        (b"PAR1 and no more", "Parquet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_the_cause(saved, content, message):
    with pytest.raises(BadInput, match=message):
        saved(content)


@given(
    st.lists(
        st.tuples(
            st.floats(-1e9, 1e9),
            st.sampled_from(["a", "b, c", 'say "hi"', "x;y", "two\nlines", "t\tab"]),
        ),
        min_size=5,
        max_size=30,
    ),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", "."), (",", ",")]),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, cells, dialect):
    table = pd.DataFrame([(0.5, "a"), *cells], columns=["x", "note"])
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    table.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False)
    assert (numbers(read(path)), texts(read(path), "note")) == (list(table.x), list(table.note))


def test_a_code_page_that_may_be_misread_is_named_with_what_it_gave(tmp_path, caplog):
    path = tmp_path / "cities.csv"
    path.write_bytes("city,amount\nOslo,1\nŁódź,2\n".encode("cp1250"))
    read(path)
    assert "read as Windows-1252, which gives '£ódŸ'" in caplog.text
    assert "save it as CSV in UTF-8" in caplog.text
