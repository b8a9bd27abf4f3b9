"""Table formats whose folders keep dead files, so that only their log tells which rows are live."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from ad_table._errors import InputError
from ad_table._io.extras import needing
from ad_table._io.places import Place, for_each

DELTA = "Delta Lake"
_MARKS = {
    DELTA: "_delta_log",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
    "Paimon": "snapshot/snapshot-[0-9]*",
}


def lake_format(folder: Place) -> str | None:
    with suppress(PermissionError):  # as for the bucket around a user's own folder
        return next((name for name, mark in _MARKS.items() if any(folder.glob(mark))), None)
    return None


def check_outside_lakes(files: list[Place]) -> None:
    nearest = {folder.resolve() for folder in {file.parent for file in files}}
    folders: list[Place] = list({up for near in nearest for up in (near, *near.parents)})
    for folder, name in zip(folders, for_each(lake_format, folders), strict=True):
        if name:
            is_local = isinstance(folder, Path)
            raise InputError(
                f"these files are part of the {name} table {folder}, and may hold deleted rows; "
                + ("name the table's own folder" if is_local else "pass it as a polars frame")
            )


def copy_live_rows(folder: Path, parquet: Path) -> None:
    """A copy, so that every pass sees the same version of the table."""
    if (name := lake_format(folder)) != DELTA:
        raise InputError(f"{name} tables cannot be read; export it to Parquet, or pass a frame")
    with needing("delta", "a Delta Lake table"):
        import deltalake
    try:
        pl.scan_delta(deltalake.DeltaTable(folder.absolute())).sink_parquet(parquet)
    except (deltalake.exceptions.DeltaError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"this Delta Lake table cannot be read ({cause})") from error
