"""Detection quality of any registered table detector, beside the peers' recorded figures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial

import ad_core

from .. import (
    CORPORA,
    Charts,
    DataFolder,
    Job,
    Result,
    Results,
    Setup,
    Study,
    Table,
    markdown_table,
)
from ..protocols import PROTOCOLS_OF_KIND, detector_from_spec, grade
from ._results import format_mean

_PEERS = "peers"
_PROTOCOLS = {
    "mixed": "Fit on the sample, anomalies included, and grade the training scores. This is what "
    "users usually have.",
    "clean": "Fit on the first 80% of the normal rows, and grade the other rows.",
    "known": "Fit on the sample with ten anomalies marked, and grade the other rows. Tables with "
    "under 20 anomalies are left out.",
}

_sample_of = lru_cache(maxsize=1)(Table.sample)  # the jobs come table by table


def _default_detectors() -> list[str]:
    """Every table detector but the bridge's, whose figures are the peers' own."""
    specs = ad_core.list_detectors()
    names = [s.name for s in specs if s.kind in PROTOCOLS_OF_KIND and s.distribution != "ad-pyod"]
    return sorted([*names, "auto:training=clean", "mahalanobis:robust=True"])


def _grade(spec: str, protocol: str, table: Table) -> Result:
    X, y, known = _sample_of(table)
    if protocol == "known" and len(known) == 0:
        return {}
    return grade(detector_from_spec(spec), protocol, X, y, known)


def grading_job(spec: str, protocol: str, table: Table) -> Job:
    return Job(table.key_for(spec, protocol), partial(_grade, spec, protocol, table))


def _peer_figures(data: DataFolder) -> Result:
    return {
        key: {"auroc": float(row["auroc"]), "ap": float(row["ap"])}
        for key, row in data.peer_records().items()
        if row["auroc"]
    }


def jobs(setup: Setup) -> Iterator[Job]:
    kinds = {
        spec: detector_from_spec(spec).kind for spec in setup.detectors or _default_detectors()
    }
    tables = setup.data.all_tables()
    for table in tables:
        for spec, kind in kinds.items():
            for protocol in PROTOCOLS_OF_KIND.get(kind, ()):
                yield grading_job(spec, protocol, table)
    if tables:
        yield Job(_PEERS, partial(_peer_figures, setup.data))


def _grouped(results: Results) -> dict[tuple[str, str], dict[str, list[Result]]]:
    """{(protocol, detector): {corpus: each table's figures}}"""
    groups: dict[tuple[str, str], dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for key, figures in results.items():
        if key != _PEERS and figures:
            detector, protocol, corpus, _ = key.rsplit("/", 3)
            groups[protocol, detector][corpus].append(figures)
    return groups


def render(results: Results, charts: Charts) -> str:
    ours, peers = _grouped(results), _grouped(results[_PEERS])
    corpora = [corpus for corpus in CORPORA if any(corpus in group for group in ours.values())]
    parts = [
        "Means over tables, each sampled to at most 3,000 rows, with seed 0 and default settings. "
        "AP is average precision. Flagged and F1 are for the default threshold, over the tables of "
        "both corpora. Rows in italics are the peers' figures from `peers.csv`, without the tables "
        "on which they crashed. These tables were also used in development."
    ]
    for protocol, description in _PROTOCOLS.items():
        own = {f"`{name}`": group for (p, name), group in ours.items() if p == protocol}
        if not own:
            continue
        rows = own | {f"*{name}*": group for (p, name), group in peers.items() if p == protocol}
        header = [f"{CORPORA[corpus]} {figure}" for corpus in corpora for figure in ("AUROC", "AP")]
        table = []
        for name, group in rows.items():
            every = [figures for corpus in corpora for figures in group[corpus]]
            means = [
                format_mean(group[corpus], figure)
                for corpus in corpora
                for figure in ("auroc", "ap")
            ]
            table.append(
                [name, *means, format_mean(every, "flagged", ".1%"), format_mean(every, "f1")]
            )
        parts += [
            f"### Protocol `{protocol}`\n\n{description}",
            markdown_table(["detector", *header, "flagged", "F1"], table),
        ]
        if protocol != "clean":
            precision = {row[0].strip("`*"): float(row[2]) for row in table if row[2]}
            label = f"mean average precision, {CORPORA[corpora[0]]}, {protocol} (blue: ad)"
            parts.append(
                charts.bars(f"quality-{protocol}", precision, [n.strip("`") for n in own], label)
            )
    return "\n\n".join(parts)


STUDY = Study("Detection quality on tables", jobs, render)
