"""A model file is a zip archive: ``model.json``, and the blobs that it names."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ad_core import NewerStateError, RegistryError
from ad_table._checks.registry import all_checks
from ad_table._errors import InputError
from ad_table._io.output_paths import writing_to
from ad_table._io.places import Place
from ad_table._persist.migration import migrate
from ad_table._persist.model import Model
from ad_table._persist.packing import (
    PLAIN_TYPES,
    Packer,
    UnknownRecordError,
    unpack,
    untrusted_types,
)
from ad_table._saved import RECORD_NAMES
from ad_table._series.live import state  # noqa: F401 (so that a monitor's file is known for one)
from ad_table._wording import quoted

Record = TypeVar("Record")

FORMAT_VERSION = 2
_FORMAT_NAME = "ad model"
_INDEX = "model.json"
_PROBE_BYTES = 4096
# A file may unpack to this many bytes, plus this many times its own size.
_MOST_BYTES, _MOST_GROWTH = 10**9, 10
_ZIP_START = b"PK\x03\x04"


def save_model(model: Model, path: Place) -> None:
    # The settings are only for show; the detector's state has them in full.
    plain = tuple(PLAIN_TYPES)
    settings = {k: v if isinstance(v, plain) else repr(v) for k, v in model.settings.items()}
    save_record(replace(model, settings=settings), path)


def save_record(record: Any, path: Place) -> None:
    """``record`` is of a class that is marked ``saved``."""
    packer = Packer()
    packed = packer.pack(record)
    index = {"format": _FORMAT_NAME, "version": FORMAT_VERSION, "content": packed}
    with writing_to(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in {_INDEX: json.dumps(index).encode(), **packer.blobs}.items():
                # A bare ZipInfo has a fixed date, so the same fit gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), content, _storage_for(content), 1)
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave the name on an unwritten file


def to_plain(value: Any) -> dict[str, Any]:
    """What a model file would hold, as dicts, lists and arrays."""
    return {"version": FORMAT_VERSION, "content": Packer(in_place=True).pack(value)}


def from_plain(plain: dict[str, Any]) -> Any:
    return _read([], {}.__getitem__, plain, Path("the estimator"), ())  # type: ignore[arg-type]


def _storage_for(content: bytes) -> int:
    """Most arrays of floats hardly shrink, and trying would take most of the time."""
    if len(content) <= 2 * _PROBE_BYTES:  # a trial would cost half as much as the work
        return zipfile.ZIP_DEFLATED
    middle = content[len(content) // 2 : len(content) // 2 + _PROBE_BYTES]
    shrinks = 3 * len(zlib.compress(middle, 1)) < len(middle)
    return zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED


def load_model(path: Place, allowed: Sequence[str] = ()) -> Model:
    foreign = (
        f"{path} is not a model file; `ad detect FILE --save MODEL` writes one, and "
        "`ad score MODEL FILE` takes it first"
    )
    return load_record(path, Model, InputError(foreign), allowed)


def load_record(
    path: Place, kind: type[Record], foreign: InputError, allowed: Sequence[str] = ()
) -> Record:
    """It raises ``foreign`` if the file is of another format, or holds another ``kind`` of record.

    ``allowed`` names foreign types to trust; one entry may list several, with commas.
    """
    allowed = [name.strip() for entry in allowed for name in entry.split(",")]
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror or error}") from error
    with file:
        if file.read(len(_ZIP_START)) != _ZIP_START:
            raise foreign
        try:
            with zipfile.ZipFile(file) as archive:
                read = _bounded_reader(archive, path)
                index = json.loads(read(_INDEX)) if _INDEX in archive.namelist() else None
                if not isinstance(index, dict) or index.get("format") != _FORMAT_NAME:
                    raise foreign
                record = _read(archive.namelist(), read, index, path, allowed)
                if not isinstance(record, kind):
                    raise (
                        foreign if type(record) in RECORD_NAMES else ValueError("it holds no model")
                    )
                return record
        except InputError:
            raise
        except RegistryError as error:
            raise InputError(f"{path} needs a detector that is not installed: {error}") from error
        except UnknownRecordError as error:
            raise InputError(
                f"{path} is damaged, or needs a check that is not installed: {quoted(str(error))}"
            ) from error
        except NewerStateError as error:
            raise InputError(f"{path} was saved by a newer detector. {error}") from error
        except Exception as error:  # damage can surface in zip, zlib, JSON, numpy or a detector
            cause = " ".join(str(error).split())
            raise InputError(
                f"{path} is damaged ({type(error).__name__}: {cause[:150]}); "
                "copy it again, or save it again"
            ) from error


def _bounded_reader(archive: zipfile.ZipFile, path: Place) -> Callable[[str], bytes]:
    """Every read counts, since a member can be named twice, and a skops member is an archive."""
    limit, spent = _MOST_BYTES + _MOST_GROWTH * path.stat().st_size, 0

    def check(size: int) -> None:
        if size > limit:
            raise InputError(
                f"{path} unpacks to over {limit / 1e6:,.0f} MB, which is the limit for a model "
                "file of its size; it is damaged, or ad did not write it"
            )

    def read(name: str) -> bytes:
        nonlocal spent
        size = archive.getinfo(name).file_size
        check(spent := spent + size)
        with archive.open(name) as member:
            content = member.read(size)
        if content.startswith(_ZIP_START):
            check(spent := spent + _unpacked_size(zipfile.ZipFile(io.BytesIO(content))))
        return content

    check(_unpacked_size(archive))
    return read


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _read(
    names: list[str],
    read: Callable[[str], bytes],
    index: dict[str, Any],
    path: Place,
    allowed: Sequence[str],
) -> Any:
    if index["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {index['version']}, and this ad-table reads up to "
            f"{FORMAT_VERSION}; upgrade ad-table"
        )
    blobs = (read(name) for name in names if name.endswith(".skops"))
    types = sorted({name for blob in blobs for name in untrusted_types(blob)})
    if set(types) - set(allowed):
        raise InputError(
            f"{path} holds another library's objects, whose code would run on loading; if you "
            f"trust the file and these types, add --allow {','.join(types)}"
        )
    all_checks()
    return unpack(migrate(index["content"], index["version"]), read, types)
