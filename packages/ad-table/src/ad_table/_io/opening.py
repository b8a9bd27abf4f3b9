"""Read an input whole if it is small, or lay it out in batches."""

import math
import sys
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ad_core import report_progress
from ad_table._errors import InputError, check_count
from ad_table._io import cutting, forking, frames, reading, sources
from ad_table._io.databases import Database, kind_of
from ad_table._io.dataset import Dataset
from ad_table._io.listing import Listing, folder_columns, is_standard_input
from ad_table._io.objects import ObjectPath
from ad_table._io.options import TextOptions
from ad_table._io.places import Place, for_each
from ad_table._io.runner import Runner, Threads
from ad_table._io.scratch import Scratch
from ad_table._io.snapshot import snapshot

# An input of up to this many batches is read whole, which takes about 1.5 GB.
_MOST_BATCHES_IN_MEMORY = 5
# Among several files, a compressed one of up to this size is unpacked by whoever reads it.
_MOST_PACKED_BYTES = 8_000_000
_FEWEST_SAMPLE_ROWS = 100
_NO_DATABASE = "--table and --query are for a postgresql:// URL, or one SQLite or DuckDB file"


@dataclass(frozen=True)
class Batching:
    """Any of these makes even a small input go by batches."""

    scheduler: Any = None
    batch_rows: int | None = None
    sample_rows: int | None = None

    def __post_init__(self) -> None:
        if self.batch_rows is not None:
            check_count("--batch-rows", self.batch_rows, 1)
        if self.sample_rows is not None:
            check_count("--sample-rows", self.sample_rows, _FEWEST_SAMPLE_ROWS)

    @property
    def is_asked_for(self) -> bool:
        return any(value is not None for value in vars(self).values())


@contextmanager
def opened_input(
    source: Any, listing: Listing, options: TextOptions, batching: Batching
) -> Iterator[Dataset]:
    """A dataset outlives the block, for its result to read, unless the block fails."""
    forking.check_not_forked()
    report_progress("reading", 0, 1)
    with ExitStack() as resources:
        scratch = resources.enter_context(closing(Scratch()))
        runner = resources.enter_context(closing(_runner(source, batching.scheduler, scratch)))
        opened = _open(source, listing, options, batching, runner)
        if opened.whole is not None:
            resources.close()
        yield opened
        if opened.whole is None:
            resources.pop_all()
            if runner.is_remote:  # threads and temporary files go by themselves
                weakref.finalize(opened, runner.close)


def _runner(source: Any, scheduler: Any, scratch: Scratch) -> Runner:
    if scheduler is None and frames.is_dask(source) and "distributed" in sys.modules:
        with suppress(ValueError):  # the user has no client
            scheduler = sys.modules["distributed"].default_client()
    if scheduler is None:
        return Threads(scratch)
    from ad_table._io.cluster import Cluster  # it loads Dask

    return Cluster(scheduler, frames.is_dask(source), scratch)


def _open(
    source: Any, listing: Listing, options: TextOptions, batching: Batching, runner: Runner
) -> Dataset:
    size, scratch = batching.batch_rows, runner.scratch
    assert scratch is not None

    def goes_by_batches(cutters: list[cutting.Cutter]) -> bool:
        return batching.is_asked_for or sum(c.batches for c in cutters) > _MOST_BATCHES_IN_MEMORY

    def of_files(name: str, cutters: list[cutting.Cutter]) -> Dataset:
        pieces = [(p, None) for each in cutters for p in each.cut(size, scratch, runner.is_remote)]
        return Dataset.of_pieces(name, pieces, size, listing, runner)

    def of_frames(name: str, held: list[Any], theirs: Any) -> Dataset:
        pieces = [(cutting.Piece(f"partition {n} of the frame"), h) for n, h in enumerate(held)]
        return replace(Dataset.of_pieces(name, pieces, size, listing, runner), frame=theirs)

    def of_database(database: Database) -> Dataset:
        name, label = Path(database.name), options.table or "query"
        if options != TextOptions(table=options.table, query=options.query):
            raise InputError("a database has no --encoding, --separator, --header-line or --sheet")
        with reading.naming(name):
            copy, notes = snapshot(database, options, scratch)
        cutter = cutting.Cutter(Path("the copy of the database's rows"), copy, TextOptions(), {})
        dataset = of_files(f"{database.name}: {label}", [cutter])
        dataset.like.notes += notes
        return dataset if goes_by_batches([cutter]) else dataset.loaded()

    if listing.server:
        return of_database(listing.server)
    is_one_file = is_standard_input(source) or (listing.files and not listing.is_plural)
    if options.selection and not is_one_file:
        raise InputError(_NO_DATABASE)
    if frames.is_dask(source):
        return of_frames("data frame", runner.adopt(source.to_delayed()), source)
    # A cluster's workers read objects by themselves, and so need no folder in common.
    stays_in_store = runner.is_remote and any(isinstance(f, ObjectPath) for f in listing.files)
    if listing.is_plural or (stays_in_store and not options.selection):
        root = listing.root if listing.is_plural else None
        each = partial(_cutter, root, options, scratch, stays_in_store)
        cutters = [cutter for cutter in for_each(each, listing.files) if cutter]
        dataset = of_files(listing.name if listing.is_plural else listing.files[0].name, cutters)
        return dataset if goes_by_batches(cutters) else dataset.loaded()
    if is_one_file:
        path = next(iter(listing.files), None)
        with reading.naming(path):
            content = sources.fetch(path, scratch)
            kind = kind_of(sources.first_bytes(content, 64))
            if options.selection and not kind:
                raise InputError(_NO_DATABASE)
        if kind:
            stored = scratch.store([content]) if isinstance(content, bytes) else content
            return of_database(Database(kind, stored, reading.name_of(path)))
        if isinstance(content, Path):
            cutter = cutting.Cutter(path, content, options, {})
            if cutter.can_be_cut and goes_by_batches([cutter]):
                return of_files(reading.name_of(path), [cutter])
        with reading.naming(path):
            table = reading.read_content(content, path, options)
            if table.frame.is_empty():
                raise InputError("it has no rows of data")
    else:
        table = frames.read_frame(source)
    if not batching.is_asked_for:
        return Dataset.in_memory(table)
    slices = table.frame.iter_slices(size or cutting.rows_per_batch_like(table.frame))
    # The notes of pieces are added up, so only the first has the table's.
    held = [
        runner.share(replace(table, frame=rows, notes=table.notes * (n == 0), pandas_frame=None))
        for n, rows in enumerate(slices)
    ]
    return of_frames(table.name, held, table.pandas_frame)


def _cutter(
    root: Place | None, options: TextOptions, scratch: Scratch, stays_in_store: bool, path: Place
) -> cutting.Cutter | None:
    """For one of several files."""
    with reading.naming(path):
        is_object = isinstance(path, ObjectPath)
        size = path.stat().st_size if is_object or path.is_file() else math.inf
        if not size:  # Spark leaves a part of no bytes for a task that had no rows
            return None
        may_stay_packed = stays_in_store or (size <= _MOST_PACKED_BYTES and not is_object)
        is_packed = may_stay_packed and bool(sources.compression(path))
        content = path if is_packed or stays_in_store else sources.fetch(path, scratch)
        stored = scratch.store([content]) if isinstance(content, bytes) else content
    return cutting.Cutter(
        path, stored, options, folder_columns(path, root) if root else {}, is_packed
    )
