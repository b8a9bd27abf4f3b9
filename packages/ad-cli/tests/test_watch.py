import io
import json
import random
import signal
import subprocess
import sys

import pytest

from ad_cli.main import main

COMMAND = [sys.executable, "-m", "ad_cli", "watch", "-", "--time", "time"]


def lines(start, stop, step=60):
    """The readings at 300 and at 500 are spikes."""
    noise = [random.Random(at).gauss(40, 2) + 50 * (at in (300, 500)) for at in range(stop)]
    rows = ({"time": 1_700_000_000 + step * at, "cpu": noise[at]} for at in range(start, stop))
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def start():
    processes = []

    def run(*options):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        processes.append(subprocess.Popen([*COMMAND, *options], text=True, **pipes))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.communicate()


def exchange(process, text):
    process.stdin.write(text)
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def test_each_line_is_json_and_bad_lines_are_reported(monkeypatch, capsys):
    text = lines(0, 200) + "oops\n" + lines(200, 400)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert main(["watch", "-", "--time", "time"]) == 0
    out, err = capsys.readouterr()
    first, last = map(json.loads, out.splitlines())
    assert (first["status"], first["time"], first["group"]) == ("open", 1_700_018_000, None)
    assert (last["status"], last["start"]) == ("close", first["start"])
    assert 'ad: warning: skipped line 201 (Expecting value): "oops"' in err


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "required: --time"), (["--time", "t", "--sensitivity", "0"], "above 0")],
)
def test_mistakes(options, cause, capsys):
    assert main(["watch", "-", *options]) == 2
    assert cause in capsys.readouterr().err


def test_an_open_pipe_gets_its_alerts_and_silence_is_judged_by_the_clock(start):
    process = start()
    assert exchange(process, lines(0, 301, step=0.25))["kind"] == "spike"
    assert [exchange(process, "")["kind"] for _ in range(2)] == ["spike", "no data"]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_no_alert_is_lost_when_it_is_killed(start, tmp_path, name):
    state = ["--state", str(tmp_path / "cpu.ad")]
    process = start(*state)
    seen = [exchange(process, lines(0, 301))]
    process.send_signal(getattr(signal, name))
    process.wait()
    seen += map(json.loads, start(*state).communicate(lines(0, 600))[0].splitlines())
    assert sorted({(alert["start"], alert["status"]) for alert in seen}) == [
        (1_700_000_000 + 60 * at, status) for at in (300, 500) for status in ("close", "open")
    ]
