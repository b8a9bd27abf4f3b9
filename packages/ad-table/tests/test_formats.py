"""gzip, standard input and JSON Lines."""

import gzip
import io
import json
import os
import sys
import threading

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ad_table import InputError, detect
from ad_table._io import records
from ad_table._io.options import TextOptions


@pytest.fixture
def objects(rows):
    return [dict(zip(rows[0], [*r[:2], *map(json.loads, r[2:])], strict=True)) for r in rows[1:]]


@pytest.fixture
def pipe_in(monkeypatch):
    return lambda content: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.fixture
def read_json(read_table, tmp_path):
    def read(text):
        (tmp_path / "in.jsonl").write_text(text, "utf-8")
        return read_table(tmp_path / "in.jsonl", TextOptions()).frame

    return read


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("ending", ["csv", "jsonl", "json", "parquet", "xlsx"])
def test_every_format_from_a_file_and_from_a_pipe(
    rows, save, objects, clean, tmp_path, pipe_in, ending, packed
):
    path = save(rows, f"in.{ending}", above="Orders\n\n")
    if ending == "jsonl":
        path.write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, objects)), "utf-8")
    elif ending == "json":
        path.write_text(json.dumps(objects, indent=2))
    elif ending == "parquet":
        pl.DataFrame(objects).write_parquet(path)
    elif ending == "xlsx":
        pl.DataFrame(objects).write_excel(path)
    if packed:
        content, path = path.read_bytes(), tmp_path / f"{path.name}.gz"
        path.write_bytes(gzip.compress(content))
    pipe_in(path.read_bytes())
    for source in (path, "-"):
        result = detect(source)
        assert result.verdicts.equals(clean.verdicts)
        assert result.frame["ref"][7] == "007"


def test_a_named_pipe(rows, save, clean, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    feed = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[save(rows).read_bytes()])
    feed.start()
    assert detect(tmp_path / "pipe").frame.equals(clean.frame)
    feed.join()


def test_reading_options_and_errors_apply_to_a_pipe(rows, save, clean, pipe_in):
    content = gzip.compress(save(rows, encoding="cp1252").read_bytes())
    pipe_in(content)
    with pytest.raises(InputError, match=r"^standard input: .*--encoding"):
        detect("-")
    pipe_in(content)
    assert detect("-", encoding="cp1252").frame.equals(clean.frame)


def test_a_terminal_is_not_waited_for(pipe_in, monkeypatch):
    pipe_in(b"")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    with pytest.raises(InputError, match="nothing is piped in"):
        detect("-")


def test_a_redirected_input_is_never_overwritten(rows, save, monkeypatch):
    path = save(rows)
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(InputError, match="is the input file"):
            detect("-", output=path)


def test_cut_gzip_is_refused(rows, save, tmp_path):
    content, path = gzip.compress(save(rows).read_bytes()), tmp_path / "in.csv.gz"
    path.write_bytes(content[:-20])
    with pytest.raises(InputError, match="cut short"):
        detect(path)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_gzipped_output_holds_the_plain_output(clean, tmp_path, name):
    clean.write(tmp_path / name)
    clean.write(tmp_path / f"{name}.gz")
    assert gzip.decompress((tmp_path / f"{name}.gz").read_bytes()) == (tmp_path / name).read_bytes()


@pytest.mark.parametrize("batch", [1, 2, 100])
def test_json_values_are_kept_whatever_the_batch(read_json, monkeypatch, batch):
    monkeypatch.setattr(records, "_BATCH_ROWS", batch)
    frame = read_json(
        '{"a": 1, "b": 1, "id": 9007199254740993, "card": {"limit": 5}, "big": 1}\n'
        '{"b": "pending", "a": 2.5, "id": 0.5, "tags": ["é", 1], "ok": true}\n'
        '{"a": null, "b": false, "big": 123456789012345678901234567890}\n'
    )
    assert frame.to_dict(as_series=False) == {
        "a": [1.0, 2.5, None],
        "b": ["1", "pending", "false"],
        "id": ["9007199254740993", "0.5", None],
        "card.limit": [5, None, None],
        "big": ["1", None, "123456789012345678901234567890"],
        "tags": [None, '["é", 1]', None],
        "ok": [None, True, None],
    }


def test_a_word_among_json_numbers_is_a_stray(objects, rows, save, tmp_path):
    objects[4]["amount"] = rows[5][3] = "pending"
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, objects)))
    result = detect(tmp_path / "in.jsonl")
    assert_array_equal(result.scores, detect(save(rows)).scores)
    assert '"pending"' in result.verdicts["reason"][4]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": ', "line 3 .*Expecting value"),
        ("[1, 2]", "line 3 .*not an object"),
        ('{"a": 1} {"a": 2}', "line 3 .*Extra data"),
        ('{"a": 1, "a": 2}', 'line 3 .*"a" is given twice'),
        ('{"a.b": 1, "a": {"b": 2}}', 'line 3 .*"a.b" is given twice'),
        ('{"a": "\\ud83d"}', 'key "a" holds half'),
        ("[" * 100_000, "line 3 .*nested too deeply"),
        (json.dumps(dict.fromkeys(range(20_000))), "different keys"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_json_is_refused_by_line(read_json, line, message):
    with pytest.raises(InputError, match=message):
        read_json('{"a": 1}\n\n' + line + '\n{"a": 3}\n')
