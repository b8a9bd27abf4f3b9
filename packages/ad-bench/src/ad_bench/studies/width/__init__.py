"""Every detector and feature, through each interface, from small inputs to large ones."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ... import Job, Setup, Study
from .._peers import PEERS
from . import estimators, frames, processes
from .cases import LEFT_OUT, SHAPES, Case
from .report import render

# Between them and the default detectors, these use every compiled loop; `pca` uses none.
_COLD_STARTS = ("iforest", "lof", "ecod", "loda", "cblof", "ocsvm", "pca")


def jobs(setup: Setup) -> Iterator[Job]:
    for shape in SHAPES:
        for name in PEERS:
            case = Case(name, *shape)
            if (name, shape) in LEFT_OUT:
                continue
            yield Job(f"estimator/{case}", partial(estimators.race, case))
            if case.takes_every_interface:
                yield Job(f"frame/{case}", partial(frames.every_feature, case))
                if shape != SHAPES[-1]:  # the study of the whole command has that one
                    yield Job(f"command/{case}", partial(processes.race_command, case))
            elif shape == SHAPES[2]:
                yield Job(f"frame/{case}", partial(frames.detect_only, case))
                yield Job(f"command/{case}", partial(processes.detect_only, case))
    for name in _COLD_STARTS:
        case = Case(name, *SHAPES[0])
        yield Job(f"script/{case}", partial(processes.race_script, case))


STUDY = Study("Every detector, feature and interface", jobs, render)
