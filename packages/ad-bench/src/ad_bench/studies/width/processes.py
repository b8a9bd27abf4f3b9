"""Whole processes: the `ad` command, and a script that imports a detector and fits it."""

from __future__ import annotations

import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ... import Result, time_process
from .._peers import PEERS, Peer
from .._processes import keeping_bytecode
from .cases import SHAPES, Case, Data
from .estimators import limit_for

_OUR_SCRIPT = "import ad_core, numpy; ad_core.create({!r}).fit(numpy.load('X.npy'))"
# A peer arrives pickled and unfitted, so its process imports what it needs and no more.
_PEER_SCRIPT = """\
import pickle, numpy
model, X = pickle.load(open("peer", "rb")), numpy.load("X.npy")
model.fit(X)
{scores}
"""
_PEER_DETECT = """\
import pickle, pandas
model, frame = pickle.load(open("peer", "rb")), pandas.read_csv("in.csv")
X = frame.filter(like="x").to_numpy()
model.fit(X, frame.get("known"))
frame["score"] = {scores}.reshape(len(X), -1)[:, -1]
frame.to_csv("out.csv", index=False)
pickle.dump(model, open("fitted", "wb"))
"""
_PEER_SCORE = """\
import pickle, pandas
model, frame = pickle.load(open("fitted", "rb")), pandas.read_csv("new.csv")
frame["score"] = model.decision_function(frame.to_numpy())
frame.to_csv("out.csv", index=False)
"""


class _Folder:
    """A case's files, and the processes that run among them."""

    def __init__(self, path: Path, case: Case) -> None:
        self.path, self.case = path, case

    def write(self, data: Data) -> None:
        self.case.as_frame(data.X, data.known).write_csv(self.path / "in.csv")
        self.case.as_frame(data.many).write_csv(self.path / "new.csv")

    def python(self, *words: str, limit: float | None = None, first_run: bool = False) -> Result:
        environment = keeping_bytecode()
        if first_run:
            environment["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=self.path)
        return time_process([sys.executable, *words], limit, cwd=self.path, env=environment)

    def ad(self, *words: str, first_run: bool = False) -> Result:
        (self.path / "out.csv").unlink(missing_ok=True)  # ad does not write over the peer's
        return self.python("-m", "ad_cli", *words, first_run=first_run)

    def detect(self, *words: str, first_run: bool = False) -> Result:
        options = [f"--{key}={value}" for key, value in self.case.options.items()]
        return self.ad("detect", "in.csv", "-o", "out.csv", *options, *words, first_run=first_run)

    def peer(self, peer: Peer, script: str, ours: Result) -> Result:
        (self.path / "peer").write_bytes(pickle.dumps(peer.unfitted(self.case.rows)))
        scores = f"model.{peer.trained}" if peer.trained else f"model.{peer.scoring}(X)"
        return self.python("-c", script.format(scores=scores), limit=limit_for(ours["seconds"]))


@contextmanager
def _folder(case: Case) -> Iterator[_Folder]:
    """The caches of compiled code are filled by the jobs on estimators and frames before."""
    with tempfile.TemporaryDirectory() as path:
        folder = _Folder(Path(path), case)
        folder.write(case.data())
        yield folder


def detect_only(case: Case) -> Result:
    with _folder(case) as folder:
        return {"ours": {"fit": folder.detect()}}


def race_command(case: Case) -> Result:
    (peer,) = PEERS[case.name]
    with _folder(case) as folder:
        is_smallest = (case.rows, case.columns) == SHAPES[0]
        if is_smallest:  # the first job of its kind compiles the bytecode
            folder.detect()
        ours = {"fit": folder.detect("--save", "model.ad")}
        theirs = {"fit": folder.peer(peer, _PEER_DETECT, ours["fit"])}
        if is_smallest:
            ours["first"] = folder.detect("--save", "model.ad", first_run=True)
            theirs["first"] = theirs["fit"]
        if case.kind == "unsupervised":
            ours["many"] = folder.ad("score", "model.ad", "new.csv", "-o", "out.csv")
            if not theirs["fit"].get("stopped"):
                theirs["many"] = folder.peer(peer, _PEER_SCORE, ours["many"])
            ours["report"] = folder.detect("--report", "report.html")
            ours["rank"] = folder.ad("rank", "in.csv")
    return {"ours": ours, "peers": {peer.label: theirs}}


def race_script(case: Case) -> Result:
    with _folder(case) as folder:
        np.save(folder.path / "X.npy", case.data().X)
        script = _OUR_SCRIPT.format(case.name)
        ours = {"first": folder.python("-c", script, first_run=True)}
        ours["fit"] = folder.python("-c", script)
        peers = {p.label: folder.peer(p, _PEER_SCRIPT, ours["first"]) for p in PEERS[case.name]}
    return {"ours": ours, "peers": {k: {"fit": run, "first": run} for k, run in peers.items()}}
