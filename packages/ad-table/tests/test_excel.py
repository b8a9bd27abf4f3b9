"""Workbooks are made and checked with openpyxl, which neither our reader nor our writer uses."""

import datetime
import decimal
import io
import tempfile
import zipfile

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import ad_core
from ad_table import InputError, detect
from ad_table._io import excel_writing
from ad_table._io.options import TextOptions
from ad_table._io.output_paths import writing_to
from ad_table._io.writing import Writer


@pytest.fixture
def typed(rows):
    return [rows[0], *([*row[:2], *map(float, row[2:])] for row in rows[1:])]


@pytest.fixture
def workbook(tmp_path):
    def save(change=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


@pytest.fixture
def through_excel(read_table, tmp_path):
    """The cells of the workbook that a source is written to, without the header."""

    def write(source, mark="."):
        with writing_to(tmp_path / "out.xlsx") as file:
            Writer(".xlsx", mark).write([read_table(source, TextOptions())], file)
        return list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2))

    return write


def values(cells):
    return [[cell.value for cell in row] for row in cells]


def test_a_title_margins_and_blank_rows(read_table, typed, workbook, clean):
    body = [[None, None, *row] for row in typed]
    path = workbook(Orders=[[], [None, None, "Orders 2024"], [], *body[:9], [], *body[9:]])
    result = detect(path)
    assert result.verdicts.equals(clean.verdicts)
    assert result.frame.columns == clean.frame.columns
    assert "line 4" in result.notes[0]
    assert "1 blank row" in result.notes[1]
    assert read_table(path, TextOptions(header_line=4)).frame.height == 60


def test_a_sheet_without_a_header(read_table, typed, workbook):
    with pytest.raises(InputError, match="--header-line 0"):
        detect(workbook(Orders=typed[1:]))
    assert read_table(workbook(Orders=typed[1:]), TextOptions(header_line=0)).frame.height == 60


def test_the_sheet_is_chosen_only_when_there_is_no_doubt(read_table, typed, workbook):
    table = read_table(workbook(Cover=[["Read me"]], Empty=[], Orders=typed), TextOptions())
    assert table.notes == ['read the sheet "Orders" and not "Cover"; --sheet overrules this']
    path = workbook(March=typed[:20], April=typed)
    with pytest.raises(InputError, match=r'"March", "April".*--sheet'):
        detect(path)
    assert read_table(path, TextOptions(sheet="april")).frame.height == 60
    with pytest.raises(InputError, match=r'no sheet "May".*"March"'):
        read_table(path, TextOptions(sheet="May"))
    path = workbook(lambda book: setattr(book["Old"], "sheet_state", "hidden"), A=typed, Old=typed)
    assert 'not "Old"' in detect(path).notes[0]


def test_errors_words_and_numbers_typed_as_text(typed, rows, save, workbook):
    typed[3][3] = rows[3][3] = "#DIV/0!"
    typed[4][3] = rows[4][3] = "pending"
    typed[5][3], rows[5][3] = "1.234,5", "1234.5"
    typed[6][3], rows[6][3] = 1.234, "1.234"
    result = detect(workbook(Orders=typed))
    assert_array_equal(result.scores, detect(save(rows)).scores)
    assert '"#DIV/0!"' in result.verdicts["reason"][2]


def test_a_merged_value_belongs_to_each_of_its_rows(read_table, typed, workbook):
    path = workbook(lambda book: book["Orders"].merge_cells("B2:B4"), Orders=typed)
    table = read_table(path, TextOptions())
    assert table.frame["shop"].head(5).to_list() == ["Café"] * 4 + ["Bar, Grill"]
    assert "1 merged cell" in table.notes[0]


def test_a_far_stray_cell_is_refused_before_it_takes_the_memory(typed, workbook):
    path = workbook(lambda book: book["Orders"].cell(1_000_000, 200, "x"), Orders=typed)
    with pytest.raises(InputError, match=r"far from the others.*200000000 cells"):
        detect(path)


def test_a_cut_workbook(typed, workbook):
    path = workbook(Orders=typed)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="damaged"):
        detect(path)


def test_types_survive_from_workbook_to_workbook(workbook, through_excel):
    day = datetime.datetime(2024, 1, 31)
    noon, wait = datetime.time(12, 30), datetime.timedelta(hours=30)
    body = [
        ["12345", 1.5, 7, True, day, day, noon, wait, 2.5],
        ["67890", None, 8, False, day, day.replace(hour=9), noon, wait, "pending"],
        ["11111", 0.25, 9, True, day, None, noon, wait, 3],
    ]
    assert values(through_excel(workbook(Orders=[list("abcdefghi"), *body]))) == body


def test_text_numbers_become_numbers_that_look_the_same(save, through_excel):
    given = [
        ["amount", "code", "card", "exact", "phone", "part"],
        ["1,078.70", "007", "4000123412341234", "0.30000000000000004", "+4420", "12e3"],
        ["-5", "123", "12", "1e-07", "4420", "14"],
        ["pending", "124", "13", "2", "4421", "15"],
    ]
    cells = through_excel(save(given))
    assert values(cells) == [
        [1078.7, "007", "4000123412341234", 0.1 + 0.2, "+4420", "12e3"],
        [-5, "123", "12", 1e-7, "4420", "14"],
        ["pending", "124", "13", 2, "4421", "15"],
    ]
    assert cells[0][0].number_format == "#,##0.00"


def test_the_decimal_mark_is_never_mixed_up(save, through_excel):
    path = save([["a", "b"], ["1.234", "1.234"], ["2,5", "2.5"], ["3", "3"]], delimiter=";")
    assert values(through_excel(path, ",")) == [[1234, "1.234"], [2.5, "2.5"], [3, "3"]]
    assert values(through_excel(path, ".")) == [["1.234", 1.234], ["2,5", 2.5], ["3", 3]]


def test_what_excel_would_change_is_written_as_text(through_excel):
    frame = pl.DataFrame(
        {
            "id": [2**60],
            "born": [datetime.date(1850, 1, 1)],
            "zoned": [datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)],
            "fine": [datetime.datetime(2024, 1, 1, microsecond=1)],
            "far": [float("inf")],
            "single": pl.Series([0.1], dtype=pl.Float32),
            "money": [decimal.Decimal("12.50")],
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "nothing": [None],
        }
    )
    assert values(through_excel(frame)) == [
        [
            *(str(2**60), "1850-01-01", "2024-01-01 00:00:00.000000+00:00"),
            *("2024-01-01 00:00:00.000001", "inf", 0.1, 12.5, "a", None),
        ]
    ]


def test_formulas_and_links_stay_text(rows, save, tmp_path):
    texts = ["=1+1", "{=A1}", "@A1", "-2+3", "http://example.com", " padded ", "<r>a</r>", "a\nb"]
    for row, text in zip(rows[1:], texts, strict=False):
        row[1] = text
    rows[0][3] = "=amount"
    result = detect(save(rows), output=tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["B"][1:9]] == texts
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    assert [cell.value for cell in sheet[1]] == result.frame.columns
    assert [tuple(cell.value for cell in row[5:]) for row in sheet][1:] == result.verdicts.rows()
    assert_array_equal(detect(tmp_path / "out.xlsx").scores, result.scores)


def test_what_a_sheet_cannot_hold_is_refused(through_excel, tmp_path):
    with pytest.raises(InputError, match="a sheet holds 1,048,575 rows"):
        detect(pl.select(a=pl.int_range(1_048_576)), output=tmp_path / "out.xlsx")
    with pytest.raises(InputError, match='"a" has over 32,767 characters in row 2'):
        through_excel(pl.DataFrame({"a": ["x", "x" * 32_768]}))
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_write_leaves_no_rows_anywhere(clean, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    folder = tmp_path / "results"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(excel_writing, "_BLOCK_ROWS", 10)
    with ad_core.progress_to(interrupt), pytest.raises(KeyboardInterrupt):
        clean.write(folder / "out.xlsx")
    assert list(folder.iterdir()) == []


def test_a_changed_byte_is_not_read_as_another_value(read_table, typed, workbook):
    path = workbook(Orders=typed)
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as plain:
        for name in old.namelist():
            plain.writestr(name, old.read(name))
    path.write_bytes(path.read_bytes().replace(b"48200.25", b"18200.25"))
    with pytest.raises(InputError, match="damaged"):
        read_table(path, TextOptions())


@pytest.mark.parametrize("batch_rows", [None, 20])
def test_no_flagged_row_gives_a_sheet_with_only_the_header(tmp_path, batch_rows):
    frame, out = (
        pl.DataFrame({"a": [1.5, 2.5, 3.5] * 20, "b": ["x", "y"] * 30}),
        tmp_path / "o.xlsx",
    )
    detect(frame, output=out, flagged_only=True, batch_rows=batch_rows)
    (header,) = openpyxl.load_workbook(out).active.values
    assert header[:3] == ("a", "b", "anomaly_score")


def with_formulas(rows):
    return [[*rows[0], "each"], *([*row, f"=D{n}/C{n}"] for n, row in enumerate(rows[1:], 2))]


def by_xlsxwriter(path, rows, results=None):
    """It stores a 0 where it is given no result."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
            if results and number:
                sheet.write_formula(number, len(row) - 1, row[-1], None, results[number % 3])
    return path


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_get_a_note(typed, workbook, writer, tmp_path):
    rows = with_formulas(typed)
    if writer == "openpyxl":
        result = detect(workbook(Cover=[["=1+1"]], Data=rows))
    else:
        result = detect(by_xlsxwriter(tmp_path / "in.xlsx", rows))
    assert any("60 formulas with no stored result, first in cell F2" in n for n in result.notes)
    assert result.frame["each"].is_null().all()


def test_a_zero_among_other_results_is_a_result(typed, tmp_path):
    result = detect(by_xlsxwriter(tmp_path / "in.xlsx", with_formulas(typed), [0, 2.5, "a"]))
    assert not any("formula" in note for note in result.notes)
    assert result.frame["each"].head(3).to_list() == ["2.5", "a", "0"]


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (b'r="F', b'r="f', "60 formulas with no stored result, first in cell F2"),
        (b'name="Sheet1"', b'name="Sheet\t1"', "could not tell whether"),
        (b"<sheetData>", b'<sheetData unbound:prefix="1">', "could not tell whether"),
        (b"workbook.xml.rels", b"Workbook.xml.rels", "could not tell whether"),
    ],
)
def test_the_look_at_formulas_refuses_no_sloppy_workbook(typed, tmp_path, old, new, note):
    neat, path = by_xlsxwriter(io.BytesIO(), with_formulas(typed)), tmp_path / "in.xlsx"
    with zipfile.ZipFile(neat) as source, zipfile.ZipFile(path, "w") as sloppy:
        for name in source.namelist():
            content = source.read(name).replace(old, new)
            sloppy.writestr(name.replace(old.decode(), new.decode()), content)
    result = detect(path)
    assert len(result.scores) == 60
    assert any(note in each for each in result.notes)


def test_a_sheet_of_formulas_without_results_is_refused(workbook):
    with pytest.raises(InputError, match="40 formulas with no stored result, first in cell A2"):
        detect(workbook(Data=[["a", "b"], *[["=1+1", "=2+2"]] * 20]))


def test_an_open_document_with_a_merged_cell_and_an_uncalculated_formula(tmp_path):
    def number(value):
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    name = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [
        name.format("a") + name.format("b"),
        *(number(n % 7) + number(n % 5) for n in range(30)),
    ]
    rows[4] = number(1) + '<table:table-cell table:formula="of:=[.A5]"/>'
    rows[7] = number(3) + number(8).replace("/>", ' table:number-rows-spanned="2"/>')
    rows[8] = number(2) + "<table:covered-table-cell/>"
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "in.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="Data">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    result = detect(tmp_path / "in.ods")
    assert any("1 formula with no stored result, first in cell B5" in n for n in result.notes)
    assert result.frame["b"][6:8].to_list() == [8, 8]
