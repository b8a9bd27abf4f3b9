"""Store a Parquet file again if its row groups are far larger than a batch.

polars reads a whole row group for any slice of it, so the time would grow with the square of the
group's size. Some writers make groups of 50 million rows. pyarrow reads them a page at a time.
"""

from pathlib import Path

from ad_core import report_progress
from ad_table._errors import InputError
from ad_table._io.scratch import Scratch, check_room, naming_scratch
from ad_table._io.sources import BLOCK_BYTES


def in_small_groups(path: Path, most_rows: int, batch_rows: int, scratch: Scratch) -> Path:
    """``path`` if its groups average up to ``most_rows``, and otherwise a temporary copy."""
    import pyarrow.parquet as pq  # slow to load

    options = {"buffer_size": BLOCK_BYTES, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    with path.open("rb") as source, pq.ParquetFile(source, **options) as file:
        rows = file.metadata.num_rows
        if rows <= most_rows * file.num_row_groups:
            return path
        check_room(2 * path.stat().st_size, "storing it in smaller row groups")
        copy = scratch.new_path()
        with naming_scratch(copy), pq.ParquetWriter(copy, file.schema_arrow) as writer:
            try:
                for done, batch in enumerate(file.iter_batches(batch_rows)):
                    report_progress("dividing the row groups", done * batch_rows, rows)
                    writer.write_batch(batch)
            except ValueError as error:
                raise InputError(f"it is damaged ({error})") from error
    return copy
