"""Folders, patterns and files cut into pieces; and what is refused."""

import csv
import datetime
import gzip
import io
import shutil
import sys
import tempfile

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from ad_table import InputError, detect
from ad_table._io import cutting, sources
from ad_table._io.listing import Listing
from ad_table._io.opening import Batching, opened_input
from ad_table._io.options import TextOptions


def read_in_batches(source, batch_rows, **options):
    listing, options = Listing.of(source), TextOptions(**options)
    with opened_input(source, listing, options, Batching(batch_rows=batch_rows)) as dataset:
        return dataset.loaded().whole


def with_free_bytes(monkeypatch, free):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_a_pattern_and_a_list_are_one_table(payments, in_parts, assert_same, ending):
    folder = in_parts(payments, 12, ending)
    for name in ("_SUCCESS", ".part-0.crc", "README.md"):
        (folder / name).write_text("not a table")
    whole, files = detect(payments), [folder / f"part-{n}.{ending}" for n in range(12)]
    for source in (folder, folder / f"*.{ending}", files, [*files, folder / "part-1*"]):
        result = detect(source)
        assert_same(result, whole)
        assert result.source == "parts (12 files)"
    assert 'passed over 1 file of another kind: "README.md"' in detect(folder).notes
    assert_same(detect(folder, batch_rows=100), whole)


def test_columns_in_folder_names_are_kept(payments, tmp_path):
    payments.write_parquet(tmp_path / "in", partition_by="card")
    for path in (tmp_path / "in").glob("*/*"):
        pl.read_parquet(path).drop("card").write_parquet(path)
    frame = detect(tmp_path / "in").frame.sort("id")
    assert_frame_equal(frame.select(payments.columns), payments)


def test_order_precision_and_empty_parts_do_not_matter(tmp_path):
    pl.DataFrame({"a": [1, 2], "b": [None, None]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"b": ["x", "y"], "a": [2.5, 3]}).write_parquet(tmp_path / "2.parquet")
    pl.DataFrame({"a": [], "b": []}).write_parquet(tmp_path / "3.parquet")
    assert read_in_batches(tmp_path, 1).frame.rows() == [(1, None), (2, None), (2.5, "x"), (3, "y")]
    pl.DataFrame({"a": [2**53 + 1], "b": ["z"]}).write_parquet(tmp_path / "4.parquet")
    with pytest.raises(InputError, match=r'4.parquet: column "a" holds Int64 values that would'):
        read_in_batches(tmp_path, 1)


@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {
            "delimiter": ";",
            "lineterminator": "\r\n",
            "encoding": "utf-8-sig",
            "above": "Orders\r\n\r\n",
        },
        {"lineterminator": "\r"},
        {"lineterminator": ",\n"},
        {"quoting": csv.QUOTE_ALL, "encoding": "utf-16", "above": "Café report\n\n"},
        {"encoding": "cp1252"},
    ],
)
def test_a_text_file_reads_the_same_in_pieces(read_table, rows, save, dialect):
    rows[30][1], rows[44][3:] = 'two\nlines, "quoted"', []
    path, encoding = save(rows, **dialect), dialect.get("encoding", "utf-8").removesuffix("-sig")
    whole = read_table(path, TextOptions(encoding))
    for batch_rows in (1, 7):
        pieces = read_in_batches(path, batch_rows, encoding=encoding)
        assert_frame_equal(pieces.frame, whole.frame)
        assert (pieces.header, pieces.dialect, pieces.notes) == (
            whole.header,
            whole.dialect,
            whole.notes,
        )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text('a5,"\n ', max_size=6), min_size=3, max_size=30), st.booleans())
def test_no_cut_falls_inside_a_value(read_table, tmp_path_factory, cells, bare_inches):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("n", "text"), *enumerate(cells)])
    path = tmp_path_factory.mktemp("cuts") / "in.csv"
    path.write_text(
        text.getvalue().replace(
            "n,text\n", 'n,text\n-1,5" nail\n' if bare_inches else "n,text\n", 1
        )
    )
    options = {"separator": ",", "header_line": 1}
    whole = read_table(path, TextOptions(**options)).frame
    assert whole.height == len(cells) + bare_inches
    assert_frame_equal(read_in_batches(path, 2, **options).frame.fill_null(""), whole.fill_null(""))


def test_a_gap_in_a_file_of_one_column_keeps_its_place(tmp_path):
    (tmp_path / "in.csv").write_text("a\n" + "1\n\n\n" * 20)
    cells = read_in_batches(tmp_path / "in.csv", 2).frame["a"].to_list()
    assert cells == ["1", None, None] * 19 + ["1"]  # blank lines at the end are no rows


def test_gzipped_and_piped_input_is_unpacked_to_disk(payments, assert_same, tmp_path, monkeypatch):
    whole, packed = detect(payments), gzip.compress(payments.write_csv().encode())
    (tmp_path / "in.csv.gz").write_bytes(packed)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(sources, "_MOST_HELD_BYTES", 1000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    for source in (tmp_path / "in.csv.gz", "-"):
        assert_same(detect(source, batch_rows=900), whole)
    assert_same(detect(tmp_path / "in.csv.gz"), whole)
    assert not list((tmp_path / "temporary").iterdir())


def damage(path):
    content = bytearray(path.read_bytes())
    content[4 : len(content) // 2] = b"\xff" * (len(content) // 2 - 4)
    path.write_bytes(content)


FAULTS = {
    "is damaged": damage,
    "is damaged or is not Parquet": lambda path: path.write_bytes(path.read_bytes()[:-99]),
    'lacks "items" and has "count"': lambda path: (
        pl.read_parquet(path.read_bytes()).rename({"items": "count"}).write_parquet(path)
    ),
    '"items" holds String, not Float64': lambda path: (
        pl.read_parquet(path.read_bytes()).cast({"items": pl.String}).write_parquet(path)
    ),
}


@pytest.mark.parametrize("batch_rows", [None, 400])
@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_partition_is_named(payments, in_parts, tmp_path, cause, batch_rows):
    folder, out = in_parts(payments), tmp_path / "out.csv"
    out.write_text("anomaly_score,anomaly_rank,is_anomaly")
    FAULTS[cause](folder / "part-2.parquet")
    with pytest.raises(InputError, match=rf"part-2\.parquet.*{cause}"):
        detect(folder, output=out, batch_rows=batch_rows)
    assert out.read_text() == "anomaly_score,anomaly_rank,is_anomaly"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "parts"]


def test_a_bad_line_is_named_by_its_number_in_the_file(rows, save):
    rows[50].append("extra")
    with pytest.raises(InputError, match=r"in\.csv: line 53 has 6 cells"):
        detect(save(rows, above="Orders\n\n"), batch_rows=9)


def test_a_file_that_changes_between_passes_is_named(payments, in_parts, tmp_path):
    result = detect(in_parts(payments), batch_rows=400)
    payments[:5].write_parquet(tmp_path / "parts" / "part-3.parquet")
    with pytest.raises(InputError, match=r"part-3\.parquet: it changed while"):
        result.write(tmp_path / "out.parquet")
    assert not (tmp_path / "out.parquet").exists()


def test_too_many_columns_are_refused(tmp_path):
    (tmp_path / "in.csv").write_text(
        ",".join(f"c{n}" for n in range(16_385)) + "\n" + "1," * 16_384 + "1\n"
    )
    pl.DataFrame({f"c{n}": [1] for n in range(16_385)}).write_parquet(tmp_path / "in.parquet")
    for name in ("in.csv", "in.parquet"):
        with pytest.raises(InputError, match="16,385 columns, and the limit is 16,384"):
            detect(tmp_path / name)


@pytest.mark.parametrize("line", ["9" * 3000 + ",1\n", '1,"open\n' + "1,2\n" * 900])
def test_an_endless_row_is_refused(tmp_path, monkeypatch, line):
    monkeypatch.setattr(cutting, "LONGEST_LINE", 2000)
    (tmp_path / "in.csv").write_text("a,b\n" + "1,2\n" * 300 + line + "1,2\n")
    with pytest.raises(InputError, match="line 302 has over 2,000 characters, or a quote"):
        detect(tmp_path / "in.csv", batch_rows=50)


def test_what_would_not_fit_on_the_disk_is_refused_early(payments, tmp_path, monkeypatch):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 250_000) * 400)
    monkeypatch.setattr(sources, "_MOST_HELD_BYTES", 30_000_000)
    with_free_bytes(monkeypatch, 100_000_000)
    with pytest.raises(
        InputError, match=r"in\.csv\.gz: unpacking it takes about \d{3} MB.*100 MB free"
    ):
        detect(tmp_path / "in.csv.gz")
    with_free_bytes(monkeypatch, 1000)
    with pytest.raises(InputError, match=r"ranking 3,000 rows takes.*set TMPDIR"):
        detect(payments, batch_rows=500)


def test_a_pattern_passes_over_what_a_folder_does(payments, tmp_path):
    for name in ("city=Bonn/0.csv", "city=Kiel/0.csv", "_temporary/0/city=Bonn/0.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        payments[:50].write_csv(tmp_path / name)
    (tmp_path / "city=Kiel" / "1.csv").touch()
    assert detect(tmp_path / "**" / "*.csv").counts.rows == detect(tmp_path).counts.rows == 100
    assert detect(tmp_path / "_temporary" / "**" / "*.csv").frame["city"].to_list() == ["Bonn"] * 50


def test_times_and_lists_take_the_type_that_holds_both(tmp_path):
    moment = datetime.datetime(2024, 1, 1, 0, 0, 0, 5, datetime.UTC)
    first = pl.DataFrame({"t": [moment.replace(microsecond=0)], "tags": [[]]})
    first.cast({"t": pl.Datetime("ms", "Etc/UTC")}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"t": [moment], "tags": [["a"]]}).write_parquet(tmp_path / "2.parquet")
    assert read_in_batches(tmp_path, 1).frame.rows() == [first.row(0), (moment, ["a"])]


def test_a_type_that_shows_only_late_in_a_part_is_refused(tmp_path):
    pl.DataFrame({"a": [None] * 500 + [1.5]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"a": ["x"]}).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(InputError, match=r'1\.parquet has other columns.*"a" holds Float64'):
        read_in_batches(tmp_path, 1000)


def test_the_notes_on_pieces_are_added_up(read_table, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n" + "1,2\n\n3\n4,5\n6,7\n8,9\n" * 10)
    whole = read_table(tmp_path / "in.csv", TextOptions()).notes
    assert len(whole) == 2
    assert sorted(read_in_batches(tmp_path / "in.csv", 5).notes) == sorted(whole)


def test_a_table_that_is_sliced_after_reading_counts_each_row_once(tmp_path):
    text = b"a,b\n" + b"1,2\n\n4,5\n" * 10
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(text))
    notes = read_in_batches(tmp_path / "in.csv.gz", 5).notes
    assert notes == ["skipped 10 blank rows between the rows of data"]


def test_a_column_of_objects_goes_through_batches(payments, assert_same):
    frame = payments.with_columns(thing=pl.Series([range(n) for n in range(3000)], dtype=pl.Object))
    result = detect(frame, batch_rows=900)
    assert_same(result, detect(frame))
    assert result.frame["thing"][2500] == range(2500)


def test_huge_row_groups_are_divided(payments, tmp_path, monkeypatch):
    payments.write_parquet(path := tmp_path / "in.parquet", row_group_size=1500)
    monkeypatch.setattr(cutting, "_MOST_ROWS", 100)
    monkeypatch.setattr(cutting, "_MOST_BYTES", 10_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with opened_input(path, Listing.of(path), TextOptions(), Batching()) as dataset:
        (copy,) = tmp_path.glob("ad-*/*")
        assert pq.read_metadata(copy).num_row_groups >= 30
        assert_frame_equal(dataset.loaded().whole.frame, payments)
