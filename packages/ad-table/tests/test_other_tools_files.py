"""Files as other tools write them, in memory and in batches."""

import datetime as dt
import io
import subprocess
import sys
import uuid
import zipfile

import deltalake
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

from ad_table import InputError, detect, load, score


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    """The row at 7 is the one anomaly."""
    rng = np.random.default_rng(0)
    b = rng.normal(50, 5, 300).round(1)
    b[7] = 500
    return pl.DataFrame({"shop": ["x", "y"] * 150, "a": rng.integers(10, 99, 300), "b": b})


@pytest.fixture(params=[None, 70], ids=["whole", "batches"])
def run(request):
    return lambda source, **options: detect(source, batch_rows=request.param, **options)


def with_column(frame, values, **options):
    pq.write_table(frame.to_arrow().append_column("c", values), "in.parquet", **options)
    return "in.parquet"


@pytest.mark.parametrize(
    ("option", "name"),
    [("save", "feb.csv"), ("save", "feb.xlsx"), ("save", "feb.ad"), ("report", "feb.html")]
    + [("output", f"feb.{ending}") for ending in ("csv", "tsv", "csv.gz", "xlsx", "parquet")],
)
def test_an_output_replaces_only_its_own_kind(frame, tmp_path, option, name):
    writers = {".xlsx": "to_excel", ".parquet": "to_parquet", ".html": "to_html"}
    path = tmp_path / name
    getattr(frame.to_pandas(), writers.get(path.suffix, "to_csv"))(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="is not replaced"):
        detect(frame, **{option: name})
    assert path.read_bytes() == before
    if option != "report":  # ad-cli draws it, and tests this
        path.write_bytes(b"")
        detect(frame.head(50), **{option: name})
        before = path.read_bytes()
        detect(frame, **{option: name})
        assert path.read_bytes() != before


def test_a_delta_table_has_only_its_live_rows(frame, run, monkeypatch):
    deltalake.write_deltalake("lake/table", frame.to_arrow(), partition_by="shop")
    deltalake.DeltaTable("lake/table").delete("b = 500")
    for source in ("lake/table", "lake"):
        found = run(source).frame.select(frame.columns)
        assert_frame_equal(found, frame.filter(pl.col("b") != 500), check_row_order=False)
    for part in ("lake/table/shop=y", "lake/table/*/*.parquet"):
        with pytest.raises(InputError, match="part of the Delta Lake table"):
            run(part)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"ad-table\[delta\]"):
        run("lake/table")


@pytest.mark.parametrize(
    ("name", "mark"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/properties")]
)
def test_other_tables_with_dead_files_are_refused(frame, tmp_path, name, mark):
    frame.write_parquet("table/data/0.parquet", mkdir=True)
    (tmp_path / "table" / mark).parent.mkdir()
    (tmp_path / "table" / mark).write_text("{}")
    for source in ("table", "table/data", "."):
        with pytest.raises(InputError, match=name):
            detect(source)


def test_spark_timestamps_keep_their_values(frame, run):
    ends = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1), dt.datetime(2024, 5, 1, 1, 2, 3, 4)]
    for values in (ends * 100, [{"to": end} for end in ends] * 100):
        options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        assert run(with_column(frame, pa.array(values), **options)).frame["c"].to_list() == values
    fine = pa.array(range(300), pa.timestamp("ns"))
    assert run(with_column(frame, fine)).frame["c"].to_arrow() == fine


@pytest.mark.parametrize("options", [{}, {"time": "c"}])
def test_a_zone_with_a_fixed_offset(frame, run, options):
    times = pa.array(np.arange(300) * 3_600_000_000, pa.timestamp("us", "+05:30"))
    result = run(with_column(frame, times), output="out.parquet", **options)
    assert result.suspects[0].row == 8
    assert pq.read_table("out.parquet")["c"].combine_chunks() == times
    result.write("out.csv")
    result.write("out.xlsx")
    for written in (pd.read_csv("out.csv"), pd.read_excel("out.xlsx", engine="openpyxl")):
        assert pd.Timestamp(written["c"][0]).isoformat() == "1970-01-01T05:30:00+05:30"


def test_durations_and_uuids_are_written_as_text(frame, run):
    waits = [dt.timedelta(seconds=s) for s in (5, 93_784.5, -60)] * 100
    run(with_column(frame, pa.array(waits)), output="out.csv", save="model.ad")
    assert pd.read_csv("out.csv")["c"][:3].tolist() == ["0:00:05", "26:03:04.500", "-0:01:00"]
    assert_allclose(score("model.ad", "out.csv").scores, score("model.ad", "in.parquet").scores)
    ids = [uuid.UUID(int=n * 7**40) for n in range(300)]
    result = run(with_column(frame, pa.array([i.bytes for i in ids], pa.uuid())), output="out.csv")
    result.write("out.xlsx")
    for written in (pd.read_csv("out.csv"), pd.read_excel("out.xlsx", engine="openpyxl")):
        assert written["c"].tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    ("name", "usual", "spell", "shown"),
    [
        ("c", 300, lambda s: str(dt.timedelta(seconds=s)), "0:50:00"),
        ("c", 300, lambda s: dt.time(0, s // 60, s % 60), "0:50:00"),
        ("c", 100_000, lambda s: str(dt.timedelta(seconds=s)), "277:46:40"),
        ("c", 1800, lambda s: f"{s // 60}:{s % 60:02}", "300:00"),
        ("time worked", 480, lambda s: f"{s // 60:02}:{s % 60:02}", "80:00"),
    ],
)
def test_durations_are_numbers(frame, run, name, usual, spell, shown):
    seconds = (usual * np.random.default_rng(1).normal(1, 0.1, 300)).astype(int).tolist()
    seconds[7] = 10 * usual
    frame = frame.drop("b").with_columns(pl.Series(name, list(map(spell, seconds))))
    result = run(frame, save="model.ad")
    assert result.suspects[0].flagged
    assert result.suspects[0].reason.startswith(f"{name} {shown} is high")
    assert_allclose(score("model.ad", frame[5:9]).scores, result.scores[5:9], atol=1e-9)


def test_times_of_day_are_not_durations(frame):
    for hours in (range(24), range(9, 17), [22, 23, 0, 1, 2, 3]):
        clock = [f"{hours[n % len(hours)]}:{n % 60:02}:00" for n in range(300)]
        assert detect(frame.with_columns(c=pl.Series(clock))).columns[-1].role == "date"


def test_struct_fields_are_judged_like_nested_json(frame, run):
    nested = frame.select("shop", terms=pl.struct("a", card=pl.struct("b")))
    nested.write_parquet("in.parquet")
    nested.write_ndjson("in.jsonl")
    result, from_json = run("in.parquet", output="out.parquet"), run("in.jsonl", output="json.csv")
    assert_frame_equal(result.verdicts, from_json.verdicts)
    assert result.suspects[0].reason.startswith("terms.card.b 500")
    for kept in (result.frame, pl.read_parquet("out.parquet")):
        assert_frame_equal(kept[:, :-4], nested)
    result.write("out.csv")
    assert_frame_equal(pl.read_csv("out.csv"), pl.read_csv("json.csv"))


@pytest.mark.parametrize(
    "below",
    [
        "Total,{a},{b}\nAverage,54,51.5\n",
        "Average,54,51.5\nMax,98,500\nTotal,{a},{b}\n",
        "Total,{a},{b}\n\nReport generated on 2024-05-01\nCount,300\n",
        ",{a},{b}\nEnd of report\n",
        "Exported by the ledger\n",
    ],
)
def test_summaries_below_the_table_are_not_judged(frame, run, tmp_path, below):
    below = below.format(a=frame["a"].sum(), b=round(frame["b"].sum(), 1))
    (tmp_path / "in.csv").write_text(frame.write_csv() + below)
    result = run("in.csv")
    assert result.judged[:300].all()
    assert not result.judged[300:].any()
    assert_array_equal(result.flags[:300], detect(frame).flags)


def test_records_that_only_look_like_summaries_are_judged(frame, run, tmp_path):
    (tmp_path / "in.csv").write_text(frame.write_csv() + "Total SA,50,50\nMax,9000,9000\n")
    assert run("in.csv").judged.all()
    total = f"Total,{frame['a'].sum() + 20},{frame['b'].sum() + 50}\n"
    (tmp_path / "in.csv").write_text(frame.write_csv() + "Max,20,50\n" + total)
    assert run("in.csv").judged[-2:].tolist() == [True, False]


def test_text_that_starts_like_zlib(frame, run):
    frame = frame.select(("x^" + pl.col("shop")).alias("x^2"), "a", "b")
    frame.write_csv("in.csv")
    assert_allclose(run("in.csv").scores, detect(frame).scores, atol=1e-9)


@pytest.mark.parametrize("ending", ["zip", "bz2", "xz", "zst", "feather", "arrows"])
def test_containers(frame, run, tmp_path, ending):
    path = tmp_path / "parts" / ("in." + "csv." * (ending not in ("feather", "arrows")) + ending)
    path.parent.mkdir()
    if ending == "zst":
        path.write_bytes(pa.compress(frame.write_csv().encode(), "zstd", asbytes=True))
    elif ending == "arrows":
        frame.write_ipc_stream(path)
    else:
        getattr(frame.to_pandas(), "to_feather" if ending == "feather" else "to_csv")(
            path, **({} if ending == "feather" else {"index": False})
        )
    (tmp_path / "unnamed").write_bytes(path.read_bytes())
    for source in (path, path.parent, "unnamed"):
        assert_allclose(run(source).scores, detect(frame).scores, atol=1e-9)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        run(path)


def test_a_zip_of_several_files_is_refused(frame):
    with zipfile.ZipFile("in.zip", "w") as archive:
        for name in ("d/", "d/jan.csv", "__MACOSX/d/._jan.csv"):
            archive.writestr(name, frame.write_csv())
    assert detect("in.zip").counts.rows == 300
    with zipfile.ZipFile("in.zip", "a") as archive:
        archive.writestr("feb.csv", frame.write_csv())
    with pytest.raises(InputError, match=r"jan\.csv.*feb\.csv.*unpack it"):
        detect("in.zip")


def test_far_cells_that_are_not_read_do_no_harm(frame):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet, hidden = book.add_worksheet(), book.add_worksheet()
        for at, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(at, 0, row)
        sheet.write_blank(9999, 16383, None, book.add_format({"bold": True}))
        hidden.write(0, 0, "near")
        hidden.write(9999, 16383, "far")
        hidden.hide()
    assert_array_equal(detect("in.xlsx").scores, detect(frame).scores)


def test_text_that_looks_like_rich_text_stays_text(frame):
    detect(frame.with_columns(note=pl.lit("<r>a & b</r>")), output="out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["D2"].value == "<r>a & b</r>"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
@pytest.mark.parametrize(
    ("before", "printed"),
    [("job()", "spawn"), ("pl.read_csv('in.csv').sort('a')", "spawn"), ("", "300")],
)
def test_a_forked_worker_works_or_names_spawn(frame, before, printed):
    frame.write_csv("in.csv")
    script = f"""
import multiprocessing, polars as pl, ad_table
def job(): return ad_table.detect("in.csv").counts.rows
{before}
with multiprocessing.get_context("fork").Pool(1) as pool:
    try: print(pool.apply_async(job).get(120))
    except ad_table.InputError as error: print(error)
"""
    assert printed in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_model_that_unpacks_to_gigabytes_is_refused(frame, is_nested):
    def add_huge_member(target, mode):
        with zipfile.ZipFile(target, mode) as archive:
            archive.writestr("huge.npy", b"0")
            archive.getinfo("huge.npy").file_size = 2 * 10**9

    detect(frame, save="model.ad")
    add_huge_member(inner := io.BytesIO(), "w")
    if is_nested:
        with zipfile.ZipFile("model.ad", "a") as archive:
            archive.writestr("0.skops", inner.getvalue())
    else:
        add_huge_member("model.ad", "a")
    with pytest.raises(InputError, match="unpacks to over 1,000 MB"):
        load("model.ad")


@pytest.mark.parametrize("options", [{}, {"batch_rows": 3000, "sample_rows": 300}])
@pytest.mark.parametrize("is_average", [True, False])
def test_a_total_without_a_label_may_have_a_row_below_it(options, is_average):
    values = np.random.default_rng(0).normal(50, 5, (8000, 3)).round(2)
    last = values.mean(axis=0).round(1) if is_average else [44, 57, 53]
    result = detect(pl.DataFrame(np.vstack([values, values.sum(axis=0), last])), **options)
    assert np.flatnonzero(~result.judged).tolist() == [8000, 8001][: 1 + is_average]


@pytest.mark.parametrize("batch_rows", [None, 200])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_name_that_looks_like_a_pattern_is_only_a_name(tmp_path, ending, batch_rows):
    values = np.random.default_rng(0).normal(size=(600, 2))
    values[5, 0] = 50
    frame = pl.DataFrame({"^x$": values[:, 0], "*": values[:, 1], "^c.*$": ["a", "b"] * 300})
    getattr(frame, f"write_{ending}")(tmp_path / f"in.{ending}")
    out = tmp_path / f"out.{ending}"
    result = detect(tmp_path / f"in.{ending}", by="^c.*$", batch_rows=batch_rows, output=out)
    assert result.suspects[0].reason.startswith("(^x$) 50")
    assert getattr(pl, f"read_{ending}")(out).columns[:3] == frame.columns
