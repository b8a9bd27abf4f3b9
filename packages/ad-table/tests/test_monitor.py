import gzip
import json
import os
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import ad_table
from ad_table import InputError, Monitor, monitor
from ad_table._io import arrivals
from ad_table._io.atomic import _draft_beside
from ad_table._io.frames import from_polars

COLUMNS = [
    "status",
    "time",
    "start",
    "group",
    "column",
    "kind",
    "value",
    "expected",
    "low",
    "high",
    "score",
    "message",
]
START, STEP = datetime(2024, 1, 1), timedelta(minutes=5)


def metrics(steps=900):
    """Host a's cpu spikes at 600, b is silent from 700 to 749, and c appears at 300."""
    random = np.random.default_rng(0)
    step = np.repeat(np.arange(steps), 3)
    host = np.tile(["a", "b", "c"], steps)
    cpu = random.normal(40, 2, len(step)).round(2) + 50 * ((step == 600) & (host == "a"))
    frame = pl.DataFrame(
        {
            "time": [START + int(at) * STEP for at in step],
            "host": host,
            "cpu": cpu,
            "memory": random.normal(900, 9, len(step)).round(),
            "region": "north",
        }
    )
    return frame.filter(
        ~((host == "b") & (step >= 700) & (step < 750) | (host == "c") & (step < 300))
    )


METRICS = metrics()
EXPECTED = [
    ("open", START + 600 * STEP, "a", "cpu", "spike"),
    ("close", START + 600 * STEP, "a", "cpu", "spike"),
    *(
        (status, START + 700 * STEP, "b", column, "no data")
        for status in ("open", "close")
        for column in ("cpu", "memory")
    ),
]


def gist(alerts):
    return alerts.select("status", "start", "group", "column", "kind").rows()


def watched(source, **options):
    return pl.concat(ad_table.watch(source, "time", by="host", **options))


def test_long_frames():
    alerts = Monitor("time", by="host").update(METRICS)
    assert alerts.columns == COLUMNS
    assert gist(alerts) == EXPECTED
    spike = alerts.row(0, named=True)
    assert spike["low"] < 40 < spike["high"] < 60 < spike["value"]
    assert spike["message"].startswith(f"cpu {spike['value']:g} is above the expected")


def test_wide_frames_and_pandas():
    wide = METRICS.pivot("host", index="time", values="cpu")
    alerts = Monitor("time").update(wide.to_pandas())
    assert alerts.select("status", "group", "column").rows() == [
        (status, None, column) for column in "ab" for status in ("open", "close")
    ]


def test_pandas_frames_with_more_columns_than_rows():
    values = np.random.default_rng(0).normal(40, 2, (300, 200))
    values[250, 150], values[200:, 7] = 90, np.nan
    wide = pl.DataFrame(values).insert_column(50, pl.Series("time", range(300)))
    watcher = Monitor("time")
    alerts = pl.concat(watcher.update(part.to_pandas()) for part in wide.iter_slices(100))
    assert_frame_equal(alerts, Monitor("time").update(wide))
    assert {"column_7", "column_150"} <= set(alerts["column"])


def test_an_empty_result_has_the_same_columns():
    watcher = Monitor("time", by="host")
    empty, none = watcher.update(METRICS.clear()), watcher.update(METRICS[:30])
    assert empty.schema == none.schema == watcher.update(METRICS).schema
    assert empty.is_empty()
    assert none.is_empty()


@pytest.mark.parametrize(
    ("spelling", "start"),
    [
        (pl.col("time").dt.epoch("s"), 1_704_247_200),
        (pl.col("time").dt.epoch("ms"), 1_704_247_200_000),
        (pl.col("time").rank("dense") - 1, 600),
        (pl.col("time").dt.to_string("%F %T"), datetime(2024, 1, 3, 2)),
        (pl.col("time").dt.to_string("%d/%m/%Y %H:%M"), datetime(2024, 1, 3, 2)),
        (pl.col("time").dt.to_string("%FT%T+02:00"), datetime(2024, 1, 3, tzinfo=UTC)),
        (pl.col("time").dt.replace_time_zone("Asia/Tokyo"), datetime(2024, 1, 2, 17, tzinfo=UTC)),
    ],
)
def test_times_come_back_as_they_were_given(spelling, start):
    alerts = Monitor("time", by="host", date_order="dmy").update(METRICS.with_columns(spelling))
    assert (alerts["time"][0], len(alerts)) == (start, len(EXPECTED))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, len(METRICS)), st.integers(0, 90)), max_size=8))
def test_overlapping_chunks_and_restarts_give_the_alerts_of_one_run(tmp_path_factory, cuts):
    state, start, parts = tmp_path_factory.mktemp("state") / "hosts.ad", 0, []
    for stop, overlap in [*sorted(cuts), (len(METRICS), 0)]:
        watcher = Monitor("time", by="host", state=state)
        parts.append(watcher.update(METRICS[max(start - overlap, 0) : stop]))
        watcher.save()
        start = stop
    assert_frame_equal(
        pl.concat(parts), Monitor("time", by="host").update(METRICS), check_exact=True
    )


def test_lines_of_one_time_keep_their_order_wherever_the_rows_are_divided():
    """At step 703, b is found overdue while c and a, in that order, have a spike."""
    spike = 50 * (pl.col("time") == START + 703 * STEP)
    frame = METRICS.with_columns(pl.col("cpu") + spike).sort(
        "time", "host", descending=[False, True]
    )
    at = frame["time"].search_sorted(START + 703 * STEP)
    watcher = Monitor("time", by="host")
    parts = frame[:at], *frame[at : at + 5].iter_slices(1), frame[at + 5 :]
    assert_frame_equal(pl.concat(map(watcher.update, parts)), Monitor("time", "host").update(frame))


def test_a_row_dated_years_ahead_does_not_make_the_others_silent():
    watcher = Monitor("time", by="host")
    wrong = METRICS[0].with_columns(pl.col("time") + timedelta(days=3650))
    parts = METRICS[:400], wrong, *METRICS[400:].iter_slices(500)
    alerts = pl.concat(map(watcher.update, parts))
    assert gist(alerts.filter(pl.col("group") != "a")) == EXPECTED[2:]
    assert alerts.filter(group="a", column="memory")["status"].to_list() == ["open", "close"]


@pytest.mark.parametrize(
    "reorder",
    [
        lambda frame: frame.reverse(),
        lambda frame: frame.sample(fraction=1, shuffle=True, seed=0),
        lambda frame: frame.sort("host", "time"),
    ],
)
def test_rows_in_another_order(reorder):
    assert gist(Monitor("time", by="host").update(reorder(METRICS))) == EXPECTED


def test_a_late_row_is_reported_and_raises_nothing():
    late = METRICS[100].with_columns(pl.col("time") + timedelta(seconds=1), cpu=999.0)
    with pytest.warns(UserWarning, match="skipped 1 row that came after a later one"):
        alerts = Monitor("time", by="host").update(pl.concat([METRICS[:500], late, METRICS[500:]]))
    assert gist(alerts) == EXPECTED


def test_a_forgotten_by_is_pointed_out():
    with pytest.warns(UserWarning, match="--by"):
        Monitor("time").update(METRICS)


def test_waiting_finds_that_all_are_silent():
    watcher = Monitor("time", by="host")
    watcher.update(METRICS[:100])
    assert watcher.wait(600).is_empty()
    assert watcher.wait(3600)["kind"].to_list() == ["no data"] * 4
    assert watcher.wait(7200).is_empty()


def test_silence_is_noticed_after_a_restart_without_any_row(tmp_path):
    watcher = Monitor("time", by="host", state=tmp_path / "s.ad")
    watcher.update(METRICS[:100])
    watcher.save()
    assert len(Monitor("time", by="host", state=tmp_path / "s.ad").wait(3600)) == 4


def test_a_pipe_that_brings_batches_is_not_silent_between_them(monkeypatch):
    now = [0.0]

    def arriving(*_):
        for batch, rows in enumerate(METRICS[:240].iter_slices(24)):  # an hour each
            yield from_polars(rows)
            for _ in range(12 if batch < 9 else 24):
                now[0] += STEP.total_seconds()
                yield None

    monkeypatch.setattr(monitor, "monotonic", lambda: now[0])
    monkeypatch.setattr(monitor, "pipe_tables", arriving)
    opened = watched("-").filter(pl.col("time") > START + 36 * STEP, status="open")
    assert opened["start"].to_list() == [START + 120 * STEP] * 4


def test_a_misspelt_column_is_pointed_out(tmp_path):
    METRICS.write_csv(tmp_path / "m.csv")
    with pytest.warns(UserWarning, match='"cpuu", which is no column'):
        watched(tmp_path / "m.csv", ignore=["cpuu", "memory"])


def test_which_columns_are_watched():
    frame = METRICS.with_columns(
        pl.format("{}%", "cpu").alias("share"), request_id=pl.col("cpu"), error_code=pl.col("cpu")
    )
    alerts = Monitor("time", ["host", "region"], ignore="cpu", use="error_code").update(frame)
    assert alerts.filter(kind="spike", status="open").select("group", "column").rows() == [
        ("a, north", "share"),
        ("a, north", "error_code"),
    ]


WRITERS = {
    "m.csv": lambda frame, path: frame.write_csv(path),
    "quoted.csv": lambda frame, path: frame.write_csv(
        path, separator=";", quote_style="always", include_bom=True, line_terminator="\r\n"
    ),
    "m.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "m.jsonl": lambda frame, path: frame.write_ndjson(path),
    "m.json": lambda frame, path: frame.write_json(path),
    "m.parquet": lambda frame, path: frame.write_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_files_are_read_in_pieces(name, tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "_FILE_BLOCK_BYTES", 9001)
    monkeypatch.setattr(arrivals, "_SCANNED_CELLS", 3000)
    WRITERS[name](METRICS.sort("host", "time"), tmp_path / name)
    assert gist(watched(tmp_path / name)) == EXPECTED


def test_successive_files_of_one_series_after_another(tmp_path):
    found = []
    for part in METRICS.iter_slices(400):
        part.sort("host", "time").write_csv(tmp_path / "m.csv")
        found += ad_table.watch(tmp_path / "m.csv", "time", by="host", state=tmp_path / "s.ad")
    assert gist(pl.concat(found)) == EXPECTED


def test_a_large_file_in_no_order_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "_FILE_BLOCK_BYTES", 9001)
    METRICS.reverse().write_csv(tmp_path / "m.csv")
    with pytest.raises(InputError, match="sort it by time"):
        watched(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("name", "line", "warning"),
    [
        ("m.csv", b"2024-01-01,a", "line 6 \\(it has 2 cells, not 5"),
        ("m.csv", b'2024-01-01,"a,1,2,north', "line 6 \\(a stray quote"),
        ("m.csv", b"soon,a,1,2,north", 'line 6: "soon" is not a time'),
        ("m.csv", b"2024-01-01T00:07:00,a,4\xff,,north", '"cpu" on line 6: .* is not a number'),
        ("m.jsonl", b'{"time": "2024', "line 6 \\(Unterminated"),
        ("m.jsonl", b"[1, 2]", "line 6 \\(a row is not an object"),
        ("m.jsonl", b'{"cpu": 1, "\\ud800": "\\ud800"}', "line 6: it has no time"),
    ],
)
def test_a_malformed_line_is_reported_and_skipped(name, line, warning, tmp_path):
    WRITERS[name](METRICS, path := tmp_path / name)
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([*lines[:5], line, *lines[5:]]))
    with pytest.warns(UserWarning, match=warning) as caught:
        assert gist(watched(path)) == EXPECTED
    assert len(caught) == 1


def test_a_file_without_rows_is_no_mistake_but_one_without_numbers_is(tmp_path):
    for text in ("", "time,host,cpu\n"):
        (tmp_path / "m.csv").write_text(text)
        assert list(ad_table.watch(tmp_path / "m.csv", "time")) == []
    METRICS.select("time", "host", "region").write_csv(tmp_path / "m.csv")
    with pytest.raises(InputError, match="nothing to watch"):
        watched(tmp_path / "m.csv")
    with pytest.raises(InputError, match='no column "when"'):
        list(ad_table.watch(tmp_path / "m.csv", "when"))


def test_alerts_that_were_not_taken_come_again(tmp_path):
    METRICS.write_csv(path := tmp_path / "m.csv")
    run = ad_table.watch(path, "time", by="host", state=tmp_path / "s.ad")
    next(run)
    run.close()
    assert gist(watched(path, state=tmp_path / "s.ad")) == EXPECTED
    assert list(ad_table.watch(path, "time", by="host", state=tmp_path / "s.ad")) == []


def test_a_second_run_on_one_state_waits_and_then_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "_LOCK_SECONDS", 0)
    METRICS.write_csv(path := tmp_path / "m.csv")
    first = ad_table.watch(path, "time", by="host", state=tmp_path / "s.ad")
    next(first)
    with pytest.raises(InputError, match="in use by another run"):
        watched(path, state=tmp_path / "s.ad")
    first.close()


def test_other_files_are_not_taken_for_a_state(tmp_path):
    (data := tmp_path / "data.json").write_text(json.dumps({"mine": 1}))
    ad_table.detect(METRICS[:200], detector="pca", save=tmp_path / "model.ad")
    for path in (data, tmp_path / "model.ad"):
        with pytest.raises(InputError, match="not a state"):
            Monitor("time", state=path)
    Monitor("time", by="host", state=tmp_path / "s.ad").save()
    with pytest.raises(InputError, match="not a model file"):
        ad_table.load(tmp_path / "s.ad")
    with pytest.raises(InputError, match="the same --by"):
        Monitor("time", state=tmp_path / "s.ad")
    (tmp_path / "s.ad").write_bytes((tmp_path / "s.ad").read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        Monitor("time", state=tmp_path / "s.ad")


@pytest.mark.parametrize("columns", [["time", "host", "memory"], ["memory", "time", "host"]])
def test_a_half_written_last_line_is_left_to_the_next_run(columns, tmp_path):
    frame = METRICS.with_columns(pl.format("host-{}", "host").alias("host")).select(columns)
    text, path, found = frame.write_csv(), tmp_path / "m.csv", []
    cut = text.index("\n", len(text) // 2)
    path.write_text(text[: cut - 3])
    with pytest.warns(UserWarning, match="seems half written"):
        found += ad_table.watch(path, "time", by="host", state=tmp_path / "s.ad")
    path.write_text(text)
    found += ad_table.watch(path, "time", by="host", state=tmp_path / "s.ad")
    assert_frame_equal(pl.concat(found), watched(path), check_exact=True)


def test_a_whole_last_line_needs_no_line_break(tmp_path):
    frame = METRICS.select("time", "host", pl.col("cpu") * pl.when(host="a").then(1).otherwise(1e6))
    frame = frame.filter(pl.col("time") <= START + 600 * STEP)[:-2]
    (tmp_path / "m.csv").write_text(frame.write_csv(float_precision=2).rstrip())
    assert gist(watched(tmp_path / "m.csv")) == EXPECTED[:1]


def test_what_a_killed_save_has_left_is_removed(tmp_path):
    state, other = tmp_path / "s.ad", _draft_beside(tmp_path / "other.ad")
    METRICS.write_csv(path := tmp_path / "m.csv")
    fresh, old = _draft_beside(state), _draft_beside(state)
    for draft in (fresh, old, other):
        draft.touch()
    os.utime(old, (0, 0))
    Monitor("time", by="host", state=state).save()
    assert set(tmp_path.glob(".*")) == {fresh, other}
    watched(path, state=state)
    assert set(tmp_path.glob(".*")) == {other}


def churn(days):
    """Every five days, a host begins a life of ten. The first comes back on day 60."""
    spans = [(f"h{day}", day, day + 10) for day in range(0, days, 5)] + [("h0", 60, 70)]
    rows = [(3600 * h, host) for host, born, end in spans for h in range(24 * born, 24 * end)]
    frame = pl.DataFrame(sorted(rows), ["time", "host"], orient="row")
    cpu = np.random.default_rng(0).normal(40, 2, len(frame))
    frame = frame.with_columns(pl.from_epoch("time"), cpu=cpu)
    return frame.with_columns(pl.col("cpu") + 500 * (pl.col("time").dt.ordinal_day() > 60))


@pytest.mark.parametrize("rows", [97, 1000])
def test_hosts_that_are_gone_are_forgotten_however_the_rows_are_divided(rows, tmp_path):
    frame, parts, sizes = churn(200), [], []
    for part in frame.iter_slices(2000):
        watcher = Monitor("time", by="host", state=tmp_path / "s.ad")
        parts += map(watcher.update, part.iter_slices(rows))
        watcher.save()
        sizes.append(len(watcher._alerting.state.series))
    alerts = pl.concat(parts)
    assert_frame_equal(alerts, Monitor("time", by="host").update(frame), check_exact=True)
    assert max(sizes) < 16  # of 40
    first = alerts.filter(group="h0")
    assert first.select("status", "kind").rows() == [("open", "no data"), ("close", "no data")] * 2
    assert first["time"][1] == datetime(1970, 2, 9, 23)
    assert "forgotten" in first["message"][1]


def test_a_growing_file_does_not_bring_forgotten_hosts_back():
    frame, watcher = churn(200), Monitor("time", by="host")
    parts = [watcher.update(frame[:stop]) for stop in (5000, 5001, 8000, len(frame), len(frame))]
    assert_frame_equal(pl.concat(parts), Monitor("time", by="host").update(frame))


def test_a_new_host_with_a_wrong_date_makes_nothing_forgotten():
    watcher = Monitor("time", by="host")
    wrong = METRICS[0].with_columns(pl.col("time") + timedelta(days=3650), host=pl.lit("d"))
    at = METRICS["time"].search_sorted(START + 590 * STEP)
    alerts = pl.concat(map(watcher.update, (METRICS[:at], wrong, METRICS[at:])))
    assert EXPECTED[0] in gist(alerts)
