import csv
import io

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ad_table import InputError, detect
from ad_table._io.delimited import read_delimited
from ad_table._io.options import TextOptions


@pytest.mark.parametrize(
    ("saved", "options"),
    [
        ({"delimiter": ";"}, {}),
        ({"delimiter": "\t"}, {}),
        ({"delimiter": "|"}, {}),
        ({"delimiter": "~"}, {"separator": "~"}),
        ({"delimiter": "\t"}, {"separator": "tab"}),
        ({"lineterminator": "\r\n"}, {}),
        ({"lineterminator": "\r"}, {}),
        ({"lineterminator": "\r\r\n"}, {}),
        ({"lineterminator": ",\n"}, {}),
        ({"quoting": csv.QUOTE_ALL, "encoding": "utf-8-sig"}, {}),
        ({"encoding": "utf-8-sig", "lineterminator": "\r"}, {}),
        ({"encoding": "cp1252"}, {"encoding": "cp1252"}),
        ({"encoding": "utf-16", "delimiter": "\t"}, {"encoding": "utf-16"}),
        ({"above": "Orders, March 2024\n\n"}, {}),
        ({"above": "Orders,,,,\n,,,,\n"}, {}),
        ({"above": 'The 5" report\n'}, {}),
        ({"above": "Exported,2024-03-01\nRows,60\n"}, {}),
        ({"above": "Who,,What,,When\n"}, {}),
        ({"above": "sep=;\n", "delimiter": ";"}, {}),
        ({"above": "a,b,c,d,e\n"}, {"header_line": 2}),
        ({"above": "a note\n" * 300}, {"header_line": 301}),
        ({"name": "orders [1]*.CSV"}, {}),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_other_spellings_give_the_clean_result(rows, save, clean, saved, options):
    assert detect(save(rows, **saved), **options).frame.equals(clean.frame)


def test_a_skipped_title_is_reported(rows, save, clean):
    assert clean.notes == []
    (note,) = detect(save(rows, above="Orders\n\n")).notes
    assert "line 3" in note
    assert '"Orders"' in note


def test_blank_rows_are_skipped_and_counted(rows, save, clean):
    result = detect(save([*rows[:5], [], ["  "], [""] * 5, *rows[5:], [], [""] * 5]))
    assert result.frame.equals(clean.frame)
    assert result.notes == ["skipped 3 blank rows between the rows of data"]


def test_a_blank_line_in_a_single_column_keeps_its_place(rows, save):
    column = [[row[3]] for row in rows]
    column[3] = []
    result = detect(save(column))
    assert result.frame["amount"][2] is None
    assert result.suspects[0].row == 8


def test_a_space_after_each_separator(rows, tmp_path, clean):
    path = tmp_path / "spaced.csv"
    path.write_text("".join(", ".join(f'"{c}"' for c in row) + "\n" for row in rows), "utf-8")
    assert detect(path).frame.equals(clean.frame)


@pytest.mark.parametrize("position", [1, 30, 60])
def test_a_short_row_is_kept_and_reported(rows, save, position):
    del rows[position][-1]
    result = detect(save(rows))
    assert result.frame.height == 60
    assert f"fewer cells than the header, first on line {position + 1};" in result.notes[0]


def test_an_empty_last_cell_is_no_short_row(rows, save):
    rows[2][-1] = ""
    assert detect(save(rows)).notes == []


@pytest.mark.parametrize("position", [1, 30, 60])
def test_a_long_row_is_refused_by_line(rows, save, position):
    rows[position].append("extra")
    with pytest.raises(InputError, match=f"line {position + 3} has 6 cells but the header has 5"):
        detect(save(rows, above="Title\n\n"))


def test_inch_marks_swallow_no_rows(rows, save, clean):
    path = save(rows)
    path.write_text(path.read_text("utf-8").replace("None", '5" pipe'), "utf-8")
    result = detect(path)
    assert_array_equal(result.scores, clean.scores)
    assert result.frame["shop"][2] == '5" pipe'


def test_line_breaks_in_values_beside_gaps_and_short_rows(rows, save):
    rows[2][1], rows[3][-1] = 'two\n\n"lines", or three', ""
    result = detect(save(rows))
    assert (result.frame["shop"][1], result.frame.height, result.notes) == (rows[2][1], 60, [])
    del rows[3][-1]
    assert "first on line 6;" in detect(save(rows)).notes[0]


def test_quotes_inside_quotes_are_not_dropped(rows, save):
    path = save(rows)
    path.write_text(path.read_text("utf-8").replace("002,None", '002,"a "b" c"'), "utf-8")
    with pytest.raises(InputError, match="line 4 has a quote"):
        detect(path)


def test_an_unclosed_quote_is_refused_by_line(rows, save):
    path = save(rows)
    path.write_text(path.read_text("utf-8").replace("002,None", '002,"None'), "utf-8")
    with pytest.raises(InputError, match="line 4 has a quote"):
        detect(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_name_the_option(rows, save, encoding):
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        detect(save(rows, encoding=encoding))


def test_a_bad_byte_far_into_the_file_names_the_option(rows, save):
    path = save(rows + rows[1:] * 100)
    path.write_bytes(path.read_bytes() + b"1,Caf\xe9,1,1,1\n")
    with pytest.raises(InputError, match="--encoding"):
        detect(path)


def test_a_missing_header_is_not_guessed(rows, save, clean):
    rows[1][3] = f"{float(rows[1][3]):.8e}"
    path = save(rows[1:])
    with pytest.raises(InputError, match=r"line 1 looks like data.*--header-line 0"):
        detect(path)
    assert_array_equal(detect(path, header_line=0).scores, clean.scores)


@pytest.mark.parametrize("header", [list("01234"), ["ref", "shop", "2020", "2022", "days"]])
def test_numbers_can_be_column_names(rows, save, header):
    assert detect(save([header, *rows[1:]])).frame.columns[:5] == header


def test_rows_of_numbers_with_units_are_not_taken_for_a_title(rows, save):
    body = [[row[1], f"{row[3]} kg"] for row in rows[1:]]
    body[9][1] = "0"
    result = detect(save([["shop", "30d"], *body[:3], [], *body[3:]]))
    assert (result.frame.columns[:2], result.frame.height) == (["shop", "30d"], 60)


def test_details_as_wide_as_the_table_are_not_taken_for_it(rows, save):
    path = save([row[2:4] for row in rows], above="Author,Kim\nRows,60\n\n")
    with pytest.raises(InputError, match=r"line 1 or on line 4.*--header-line"):
        detect(path)


def test_repeated_and_empty_names(rows, save, load, clean, tmp_path):
    rows[0] = ["", "shop", "x", "x", "days"]
    result = detect(save(rows), output=tmp_path / "out.csv")
    assert_array_equal(result.scores, clean.scores)
    assert result.suspects[0].reason.startswith("x (2) 48,200.25 is high")
    assert [row[:5] for row in load(tmp_path / "out.csv")] == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"\xef\xbb\xbf\n\n", "empty"),
        ("a.csv", b",,\n,,\n", "no values"),
        ("a.csv", b"a,b\n", "no rows"),
        ("a.csv", b"a,b\n1,5\n7,2\n", "only 2 rows"),
        ("a.csv", b"a,b\nx,y\nz,w\n", "no column to judge"),
        ("a.parquet", b"a,b\n1,2\n", "not Parquet"),
        ("a.xlsx", b"PK", "damaged or is not a workbook"),
        ("a.xls", b"a,b\n1,2\n", "damaged or is not a workbook"),
        ("a.7z", b"7z", "unpack it first"),
        ("a.zip", b"PK", "zip file is damaged"),
        ("a.csv.gz", b"\x1f\x8b\x08", "gzip data is damaged"),
        ("a.jsonl", b"\n", "no rows"),
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        detect(tmp_path / name)


@pytest.mark.parametrize(
    "option",
    [{"encoding": "rot13"}, {"separator": ";;"}, {"header_line": -1}, {"header_line": 99}],
)
def test_bad_reading_options_are_named(rows, save, option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        detect(save(rows), **option)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        detect(tmp_path / "none.csv")
    with pytest.raises(InputError, match="holds no CSV or Parquet file"):
        detect(tmp_path)


def test_parquet_keeps_its_types(rows, save, clean, tmp_path):
    frame = pl.read_csv(save(rows), schema_overrides={"ref": pl.String})
    frame.write_parquet(tmp_path / "in [1].parquet")
    result = detect(tmp_path / "in [1].parquet", output=tmp_path / "out.parquet")
    assert_array_equal(result.scores, clean.scores)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame.hstack(clean.verdicts))


@settings(
    max_examples=400,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(["x", "1", ",", ",", '"', "\n", "\r\n", " ", "\n1,2\n"])))
def test_any_text_is_read_as_the_csv_module_reads_it_or_refused(tmp_path, pieces):
    body = "".join(pieces)
    path = tmp_path / "any.csv"
    path.write_bytes(b"a,b\n1,2\n" + body.encode())
    try:
        frame = read_delimited(path, TextOptions(separator=",", header_line=1)).frame
    except InputError:
        assert '"' in body or any(line.count(",") > 1 for line in body.splitlines())
        return
    parsed = [row for row in csv.reader(io.StringIO(body, newline="")) if "".join(row).strip()]
    assert not any(cell.strip() for row in parsed for cell in row[2:])
    assert frame.fill_null("").rows()[1:] == [(*row, "")[:2] for row in parsed]
