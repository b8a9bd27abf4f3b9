"""Read an input whole if it is small, or lay it out in batches."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ad_core import report_progress
from ad_table._errors import check_count
from ad_table._io.cutting import Cutter, rows_per_batch_like
from ad_table._io.dataset import Counted, Dataset, count_piece
from ad_table._io.forking import check_not_forked
from ad_table._io.frames import is_dask, read_frame
from ad_table._io.listing import Listing, folder_columns, is_standard_input
from ad_table._io.options import TextOptions
from ad_table._io.pieces import FrameRows, Piece
from ad_table._io.reading import name_of, naming, read_content, with_rows
from ad_table._io.runner import Runner
from ad_table._io.scratch import Scratch
from ad_table._io.sources import compression, fetch, spill
from ad_table._io.table import Table

# An input of up to this many batches is read whole, which takes about 1.5 GB.
_MOST_BATCHES_IN_MEMORY = 5
# Among several files, a compressed one of up to this size is unpacked by whoever reads it.
_MOST_PACKED_BYTES = 8_000_000
_FEWEST_SAMPLE_ROWS = 100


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
    source: Any,
    listing: Listing,
    options: TextOptions,
    batching: Batching,
    choose_runner: Callable[[Any, Any, Scratch], Runner],
) -> Iterator[Dataset]:
    """A dataset outlives the block, for its result to read, unless the block fails."""
    check_not_forked()
    report_progress("reading", 0, 1)
    with ExitStack() as resources:
        scratch = Scratch()
        resources.callback(scratch.close)
        runner = choose_runner(source, batching.scheduler, scratch)
        resources.callback(runner.close)
        opened = _Opener(listing, options, batching, runner, scratch).open(source)
        if opened.whole is not None:
            resources.close()
        yield opened
        if opened.whole is None:
            resources.pop_all()
            if runner.is_remote:  # threads and temporary files go by themselves
                weakref.finalize(opened, runner.close)


@dataclass(frozen=True)
class _Opener:
    listing: Listing
    options: TextOptions
    batching: Batching
    runner: Runner
    scratch: Scratch

    def open(self, source: Any) -> Dataset:
        if is_dask(source):
            return self._of_frames("data frame", self.runner.adopt(source.to_delayed()), source)
        if self.listing.is_plural:
            return self._of_several_files()
        if not self.listing.files and not is_standard_input(source):
            return self._of_table(read_frame(source))
        path = next(iter(self.listing.files), None)
        with naming(path):
            content = fetch(path, self.scratch)
        cutter = Cutter(path, content, self.options, {})
        if cutter.can_be_cut and self._goes_by_batches([cutter]):
            return self._of_files(name_of(path), [cutter])
        with naming(path):
            table = with_rows(read_content(content, path, self.options))
        return self._of_table(table)

    def _goes_by_batches(self, cutters: list[Cutter]) -> bool:
        if self.batching.is_asked_for:
            return True
        return sum(cutter.batches for cutter in cutters) > _MOST_BATCHES_IN_MEMORY

    def _of_several_files(self) -> Dataset:
        root = self.listing.root
        # Spark leaves a part of no bytes for a task that had no rows.
        files = [path for path in self.listing.files if not path.is_file() or path.stat().st_size]
        cutters = [self._cutter_among_several(path, root) for path in files]
        dataset = self._of_files(self.listing.name, cutters)
        return dataset if self._goes_by_batches(cutters) else dataset.loaded()

    def _cutter_among_several(self, path: Path, root: Path) -> Cutter:
        with naming(path):
            is_small = path.is_file() and path.stat().st_size <= _MOST_PACKED_BYTES
            content = None if is_small and compression(path) else fetch(path, self.scratch)
            if isinstance(content, bytes):
                content = spill(iter([content]), self.scratch)
        return Cutter(path, content, self.options, folder_columns(path, root))

    def _of_files(self, name: str, cutters: list[Cutter]) -> Dataset:
        cuts = [
            cut
            for each in cutters
            for cut in each.cut(self.batching.batch_rows, self.scratch, self.runner.is_remote)
        ]
        uncounted = self._count([(cut.piece, None) for cut in cuts if cut.like is None])
        pieces = [
            Counted(cut.piece, cut.rows or 0, cut.like, cut.rows or 0)
            if cut.like
            else next(uncounted)
            for cut in cuts
        ]
        return self._dataset(name, [(counted, None) for counted in pieces])

    def _of_table(self, table: Table) -> Dataset:
        if not self.batching.is_asked_for:
            return Dataset.in_memory(table)
        size = self.batching.batch_rows or rows_per_batch_like(table.frame)
        plain = replace(table, pandas_frame=None)
        slices = (replace(plain, frame=rows) for rows in table.frame.iter_slices(size))
        held = [self.runner.share(part) for part in slices]
        return self._of_frames(table.name, held, table.pandas_frame)

    def _of_frames(self, name: str, held: list[Any], theirs: Any) -> Dataset:
        counted = self._count([(FrameRows(number), rows) for number, rows in enumerate(held)])
        dataset = self._dataset(name, list(zip(counted, held, strict=True)))
        dataset.frame = theirs
        return dataset

    def _count(self, pieces: list[tuple[Piece, Any]]) -> Iterator[Counted]:
        return self.runner.map(count_piece, pieces, "counting", len(pieces))

    def _dataset(self, name: str, pieces: list[tuple[Counted, Any]]) -> Dataset:
        return Dataset.of_pieces(name, pieces, self.batching.batch_rows, self.listing, self.runner)
