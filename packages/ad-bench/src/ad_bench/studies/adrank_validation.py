"""Does a ranking made without labels match the true one? On PyOD's ten, as v1 was preregistered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .. import CORPORA, Charts, DataFolder, Job, Result, Results, Setup, Study, Table
from ..protocols import clean_training_rows, detector_from_spec, grade
from ._adrank_report import sections

PROTOCOLS = ("mixed", "clean")
# v1 fits every detector for every draw: in full, on these tables, it would take hours.
V1_DRAWS, V1_ROWS = {"adbench": 4, "oddbench": 2}, 1000
CONTROL_CORPUS = "adbench"

_V1 = {"method": "v1", "max_rows": V1_ROWS}
_METHODS: dict[str, dict[str, Any]] = {
    "v1": _V1,
    "random": {**_V1, "selection": "random"},
    "default": {},
}


def _rank(table: Table, protocol: str, panel: Sequence[str], options: dict[str, Any]) -> Result:
    from ad_adrank import rank

    X, y, _ = table.sample()
    if protocol == "clean":  # the ranking sees what the final detector would be fitted on
        X = X[clean_training_rows(y)]
    if options.get("method") == "v1":
        options = {**options, "n_draws": V1_DRAWS[table.corpus]}
    ranking = rank(X, panel, training=protocol, random_state=0, n_jobs=1, **options)
    return {"draws": ranking.draws, "kinds": ranking.draw_kinds, "failures": ranking.failures}


def _truth(table: Table, protocol: str, panel: Sequence[str], recorded: Results) -> Result:
    """Each detector's AUROC by the labels: as recorded, else measured. A crash is left out."""
    aurocs = {}
    for name in panel:
        row = recorded.get(table.key_for(name, protocol))
        if row is None:
            try:
                aurocs[name] = grade(detector_from_spec(name), protocol, *table.sample())["auroc"]
            except ValueError:
                continue
        elif row["auroc"]:
            aurocs[name] = float(row["auroc"])
    return aurocs


def jobs_for(data: DataFolder, panel: Sequence[str]) -> Iterator[Job]:
    recorded = data.peer_records()
    for table in data.all_tables():
        for protocol in PROTOCOLS:
            place = f"{protocol}/{table.key}"
            yield Job(f"truth/{place}", partial(_truth, table, protocol, panel, recorded))
            for name, options in _METHODS.items():
                if "selection" not in options or table.corpus == CONTROL_CORPUS:
                    yield Job(f"{name}/{place}", partial(_rank, table, protocol, panel, options))


def jobs(setup: Setup) -> Iterator[Job]:
    from ad_adrank import PYOD_PANEL

    return jobs_for(setup.data, PYOD_PANEL)


def render(results: Results, charts: Charts) -> str:
    draws = " and ".join(f"{count} on {CORPORA[corpus]}" for corpus, count in V1_DRAWS.items())
    method = (
        "`rank` orders PyOD's ten detectors on each table's sample, with seed 0, and is compared "
        "with their order by true AUROC. Under `mixed` it sees the whole sample; under `clean`, "
        "only the normal rows that the final detector is fitted on. Top-1 and top-3 say if its "
        "pick is the best or among the best three; regret is the AUROC lost against the best. "
        "Brackets hold 95% bootstrap intervals over tables. The fixed order is the detectors' mean "
        "true rank on the very tables that it is graded on, which flatters it. The preregistered "
        "bar is a mean Spearman of 0.6 on at least 30 tables, with a top-1 of 40%."
    )
    limits = (
        f"**The default method runs as shipped, but v1 and its controls are cut down**: at most "
        f"{V1_ROWS:,} rows and, in place of 40 draws, {draws}. Control 3 runs on "
        f"{CORPORA[CONTROL_CORPUS]} alone. v1 in full may do better than it does here."
    )
    return "\n\n".join([method, limits, *sections(results)])


STUDY = Study("Ranking detectors without labels", jobs, render)
