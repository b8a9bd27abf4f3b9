"""Time a whole process, and take its peak memory."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence

AD = (sys.executable, "-m", "ad_cli")
#: What a PyOD user would write. Its arguments are the format, the input and the output.
PYOD_SCRIPT = """\
import sys
import pandas as pd
from pyod.models.iforest import IForest

kind, source, target = sys.argv[1:]
frame = getattr(pd, f"read_{kind}")(source)
model = IForest(random_state=0).fit(frame.to_numpy())
frame["anomaly_score"] = model.decision_scores_
frame["is_anomaly"] = model.labels_
getattr(frame, f"to_{kind}")(target, index=False)
"""
# A child's peak counts from its parent's size, so the parent is a bare interpreter.
_WATCHER = """\
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(bool(status))
"""


def keeping_bytecode() -> dict[str, str]:
    """An environment. Installing a package compiles its bytecode; here a warm-up run must."""
    return {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def run_process(command: Sequence[object]) -> dict[str, float]:
    environment = keeping_bytecode()
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    ended = subprocess.run(watched, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise RuntimeError(f"{command} failed: {ended.stderr}")
    seconds, peak = map(float, ended.stdout.split())
    return {"seconds": seconds, "peak_mb": peak * (1 if sys.platform == "darwin" else 1024) / 1e6}
