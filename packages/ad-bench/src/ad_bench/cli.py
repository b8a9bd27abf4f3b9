"""The ``ad-bench`` command."""

from __future__ import annotations

import argparse
import shlex
import sys
import traceback
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from tqdm import tqdm

from .charts import Charts
from .data import DataFolder
from .page import PAGES, machine, page_of, write_section
from .protocols import detector_from_spec
from .store import Store
from .study import Setup, load_study, study_names


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ad-bench", description="Measure ad against its peers.")
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds adbench/, oddbench/, series/ and csv/")
    add("studies", nargs="*", help=f"all by default: {', '.join(study_names())}")
    add("--detector", action="append", default=[], help="NAME or NAME:KEY=VALUE,...; repeatable")
    add("--only", default="*", metavar="PATTERN", help="run only the jobs whose key matches")
    add("--fresh", action="store_true", help="measure again what was already measured")
    add("--results", type=Path, default=Path(".bench"), help="where finished jobs are kept")
    add("--page", type=Path, help=f"the page to update; one in {PAGES} unless --detector is given")
    return parser


def _run_study(name: str, options: argparse.Namespace) -> bool:
    """Run what is left of one study and write its section. Return whether nothing failed."""
    study, store = load_study(name), Store(options.results, name)
    if reason := study.obstacle():
        print(f"{name}: not run, and its section is left as it is: {reason}", file=sys.stderr)
        return not options.studies  # a failure only if it was asked for by name
    jobs = list(study.jobs(Setup(DataFolder(options.data), tuple(options.detector))))
    wanted = [job for job in jobs if fnmatchcase(job.key, options.only)]
    if not wanted:
        print(f"{name}: no job matches {options.only!r} on {options.data}", file=sys.stderr)
        return False
    if options.fresh:
        store.forget([job.key for job in wanted])
    done = store.load()
    pending = [job for job in wanted if job.key not in done]
    failures = 0
    already = len(wanted) - len(pending)
    with tqdm(pending, name, len(wanted), initial=already, unit="job", mininterval=1) as progress:
        for job in progress:
            progress.set_postfix_str(job.key, refresh=sys.stderr.isatty())
            try:
                store.save(job.key, job.run())
            except Exception:  # one bad job must not cost the hours of work behind it
                failures += 1
                progress.write(f"{name}: {job.key} failed\n{traceback.format_exc()}", sys.stderr)

    done = store.load()
    missing = sum(job.key not in done for job in jobs)
    if missing:
        print(f"{name}: {missing} of {len(jobs)} jobs are left, so no section yet", file=sys.stderr)
        return not failures
    # A run of chosen detectors must not replace the project's own comparison.
    page = options.page or (options.results / "page.md" if options.detector else page_of(name))
    body = study.render({job.key: done[job.key] for job in jobs}, Charts(page.parent / "charts"))
    extra = "".join(f" --detector {shlex.quote(spec)}" for spec in options.detector)
    text = f"## {study.title}\n\n`nox -s bench -- DATA {name}{extra}` on {machine()}.\n\n{body}"
    write_section(page, name, text)
    print(text, end="\n\n")
    return True


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder; ad-bench's README says what it must hold")
    for name in set(options.studies) - set(study_names()):
        parser.error(f"no study is called {name!r}; choose from {', '.join(study_names())}")
    try:
        for spec in options.detector:
            detector_from_spec(spec)
    except ValueError as error:
        parser.error(str(error))
    sys.path.append(str(Path.cwd()))  # historical/ is in the checkout, not in any package
    try:
        succeeded = [_run_study(name, options) for name in options.studies or study_names()]
    except KeyboardInterrupt:
        print("\nStopped. The same command, without --fresh, resumes.", file=sys.stderr)
        return 130
    return 0 if all(succeeded) else 1
