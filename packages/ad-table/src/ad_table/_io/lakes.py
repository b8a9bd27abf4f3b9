"""Table formats whose folders keep dead files, so that only their log tells which rows are live."""

from pathlib import Path

import polars as pl

from ad_table._errors import InputError

DELTA = "Delta Lake"
_MARKS = {
    DELTA: "_delta_log",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
    "Paimon": "snapshot/snapshot-[0-9]*",
}


def lake_format(folder: Path) -> str | None:
    return next((name for name, mark in _MARKS.items() if any(folder.glob(mark))), None)


def check_outside_lakes(files: list[Path]) -> None:
    nearest = {folder.resolve() for folder in {file.parent for file in files}}
    for folder in nearest.union(*(near.parents for near in nearest)):
        if name := lake_format(folder):
            raise InputError(
                f"these files are part of the {name} table {folder}, and may hold deleted rows; "
                "name the table's own folder"
            )


def copy_live_rows(folder: Path, parquet: Path) -> None:
    """A copy, so that every pass sees the same version of the table."""
    if (name := lake_format(folder)) != DELTA:
        raise InputError(f"{name} tables cannot be read; export it to Parquet, or pass a frame")
    try:
        import deltalake
    except ImportError:
        raise InputError(
            "a Delta Lake table needs the delta extra: install ad-table[delta]"
        ) from None
    try:
        pl.scan_delta(deltalake.DeltaTable(folder.absolute())).sink_parquet(parquet)
    except (deltalake.exceptions.DeltaError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"this Delta Lake table cannot be read ({cause})") from error
