import datetime
import errno
import io

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ad_table import InputError, detect
from ad_table._io.writing import write_parquet

OURS = ["anomaly_score", "anomaly_rank", "is_anomaly", "reason"]


def test_values_come_back_as_given(rows, save, load, tmp_path):
    rows[0][1] = " shop "
    rows[1][1:4] = ['say "hi"\nthere', "+0100", "2.5e3"]
    rows[2][1] = "\x1b[31m <b>padded</b> "
    result = detect(save(rows), output=tmp_path / "out.csv")
    written = load(tmp_path / "out.csv")
    assert [row[:5] for row in written] == rows
    assert written[0][5:] == OURS
    assert_array_equal([float(row[5]) for row in written[1:]], result.scores)
    result.write(tmp_path / "out.tsv")
    assert load(tmp_path / "out.tsv", delimiter="\t") == written
    result.write(tmp_path / "out.parquet")
    frame = pl.read_parquet(tmp_path / "out.parquet")
    assert [frame.columns[:5], *(list(row[:5]) for row in frame.rows())] == rows


def test_output_opens_where_the_input_did(rows, save, load, tmp_path):
    for row in rows[1:]:
        row[3] = row[3].replace(".", ",")
    out = tmp_path / "out.csv"
    result = detect(save(rows, delimiter=";", encoding="cp1252"), encoding="cp1252", output=out)
    assert out.read_bytes().startswith(b"\xef\xbb\xbfref;shop")
    written = load(out, delimiter=";")
    assert [row[:5] for row in written] == rows
    assert written[1][5] == repr(float(result.scores[0])).replace(".", ",")


def test_formulas_stay_text_and_numbers_stay_numbers(rows, save, load, tmp_path):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@A1", "\t=1", " =1", "-A1", "-1+f(2)"]
    harmless = ["-5", "-1.234,50 €", "-$5", "-1e-3", "-", "+44 20 7946", "a=b", "-inf"]
    for row, text in zip(rows[1:], formulas + harmless, strict=False):
        row[1] = text
    rows[0][3], rows[30][2] = "=amount", "=B2"
    result = detect(save(rows), output=tmp_path / "out.csv")
    written = load(tmp_path / "out.csv")
    assert [row[1] for row in written[1:17]] == ["'" + text for text in formulas] + harmless
    assert (written[0][3], written[30][2]) == ("'=amount", "'=B2")
    assert written[8][-1].startswith("'=amount 48,200.25")
    assert result.frame["shop"][0] == "=1+1"


def test_columns_named_like_ours_are_kept(rows, save, load, tmp_path):
    rows[0][:2] = ["input_reason", "reason"]
    result = detect(save(rows), output=tmp_path / "out.csv")
    written = load(tmp_path / "out.csv")
    assert written[0] == ["input_reason", "input_input_reason", *rows[0][2:], *OURS]
    assert [row[:5] for row in written[1:]] == rows[1:]
    assert '"reason" is called "input_input_reason"' in result.notes[0]


@pytest.mark.parametrize("name", ["*", "^.*$", "", "literal", "index", "len"])
def test_names_that_mean_something_to_polars(rows, save, load, tmp_path, name):
    rows[5][3], rows[6][1] = "oops", "=1"
    expected = detect(save(rows)).scores
    for position in (0, 1, 3, 4):
        renamed = [[*rows[0][:position], name, *rows[0][position + 1 :]], [], *rows[1:]]
        result = detect(save(renamed), output=tmp_path / "out.csv")
        assert_array_equal(result.scores, expected)
        assert load(tmp_path / "out.csv")[0] == renamed[0] + OURS
        result.write(tmp_path / "out.parquet")
        assert_array_equal(detect(tmp_path / "out.parquet").scores, expected)


def test_our_own_output_scores_the_same_again(clean, tmp_path):
    result = clean
    for name in ("once.csv", "twice.csv"):
        result.write(tmp_path / name)
        result = detect(tmp_path / name)
        assert_array_equal(result.scores, clean.scores)


@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
def test_the_input_is_never_overwritten(rows, save, tmp_path, link):
    path = out = save(rows)
    before = path.read_bytes()
    if link:
        out = tmp_path / "link.csv"
        getattr(out, link)(path)
    with pytest.raises(InputError, match="is the input file"):
        detect(path, output=out)
    with pytest.raises(InputError, match="is the input file"):
        detect(path).write(out)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "message"), [("out.xls", "end its name in"), ("no/out.csv", "folder .* does not")]
)
def test_a_bad_destination_is_refused_before_reading(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        detect(tmp_path / "missing.csv", output=tmp_path / name)


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_failed_write_leaves_the_old_file_alone(clean, tmp_path, monkeypatch, failure, seen):
    def fail_midway(self, file, **_):
        file.write(b"partial")
        raise failure

    folder = tmp_path / "results"
    folder.mkdir()
    (folder / "out.csv").write_text("anomaly_score,anomaly_rank,is_anomaly")
    monkeypatch.setattr(pl.DataFrame, "write_csv", fail_midway)
    with pytest.raises(seen):
        clean.write(folder / "out.csv")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "out.csv": "anomaly_score,anomaly_rank,is_anomaly"
    }


def test_a_private_output_stays_private(clean, tmp_path):
    out = tmp_path / "out.csv"
    out.touch(mode=0o600)
    clean.write(out)
    assert out.stat().st_mode & 0o777 == 0o600


def test_typed_columns_in_a_text_file(load, tmp_path):
    frame = pl.DataFrame({"x": [1.5, 2, 3, 2, 9]}).with_columns(
        day=datetime.date(2024, 1, 31),
        wait=datetime.timedelta(days=1),
        kind=pl.lit("=1").cast(pl.Categorical),
    )
    detect(frame, output=tmp_path / "out.csv")
    assert load(tmp_path / "out.csv")[1][:4] == ["1.5", "2024-01-31", "24:00:00", "'=1"]
    with pytest.raises(InputError, match=r'"tags" holds List.*\.parquet'):
        detect(frame.with_columns(tags=pl.lit(["a", "b"])), output=tmp_path / "out.csv")


def test_a_full_disk_stops_the_parquet_writer():
    class Full(io.RawIOBase):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    frame = pl.DataFrame({"a": range(200_000)})
    frames = iter([frame] * 1000)
    with pytest.raises(OSError, match="No space left"):
        write_parquet(frames, frame.schema, Full())
    assert list(frames)
