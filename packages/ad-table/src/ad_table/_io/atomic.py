"""Replace a file or a folder all at once or not at all.

An object store renames nothing. There, a draft is copied to its place, within the store.
"""

import os
import secrets
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeVar

from ad_table._io.objects import ObjectPath, at_once
from ad_table._io.places import Place

Either = TypeVar("Either", Path, ObjectPath)

#: An empty object that a folder in a store has while it is whole, as with Spark.
FINISHED = "_SUCCESS"
# Finished drafts, each with its place, that wait for the end of `together`.
_waiting: ContextVar[list[tuple[Place, Place]] | None] = ContextVar("ad_drafts", default=None)


@contextmanager
def together() -> Iterator[None]:
    """What the block replaces takes its place only when all of it has been written."""
    drafts: list[tuple[Place, Place]] = []
    try:
        with _waiting_in(drafts):
            yield
        # Objects first, as a store is likelier to fail than a disk.
        for draft, path in sorted(drafts, key=lambda pair: isinstance(pair[0], Path)):
            _put_in_place(draft, path)
    finally:
        for draft, _ in drafts:
            _remove(draft)


@contextmanager
def replacing(path: Place) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of ``path`` only if the block ends normally."""
    if isinstance(path, ObjectPath):
        # An upload is atomic by itself, so it needs a draft only to wait for other files.
        target = nullcontext(path) if _waiting.get() is None else _drafting(path)
        with tempfile.TemporaryDirectory(prefix="ad-") as folder, target as place:
            with (local := Path(folder, "upload")).open("xb") as file:
                yield file
            place.upload(local)
        return
    with _drafting(path) as draft, draft.open("xb") as file:
        if path.exists():  # before any data, so that a private file stays private
            shutil.copymode(path, draft)
        yield file


@contextmanager
def replacing_folder(path: Place) -> Iterator[Place]:
    """Yield a new folder that takes the place of ``path`` only if the block ends normally."""
    if isinstance(path, ObjectPath):
        with _drafting(path) as objects, _waiting_in(None):
            objects.mkdir()
            yield objects
        return
    with _drafting(path) as draft, _waiting_in(None):
        draft.mkdir()
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        for leftover in draft.glob(".*"):  # from a writer that was killed
            leftover.unlink()


@contextmanager
def draft_folder(path: Place) -> Iterator[Place]:
    """A hidden folder beside ``path``, for the time of the block."""
    draft = path.resolve().with_name(_draft_name(path))
    try:
        draft.mkdir()
        yield draft
    finally:
        _remove(draft)


def remove_drafts(path: Path, idle_seconds: float = 0) -> None:
    """Remove what killed writers of ``path`` have left, if it has lain for ``idle_seconds``."""
    path = path.resolve()
    for draft in path.parent.glob(f"{_draft_prefix(path)}*.part"):
        with suppress(OSError):  # another writer has just finished or removed it
            if not idle_seconds or time.time() - draft.stat().st_mtime > idle_seconds:
                draft.unlink()


@contextmanager
def _waiting_in(drafts: list[tuple[Place, Place]] | None) -> Iterator[None]:
    token = _waiting.set(drafts)
    try:
        yield
    finally:
        _waiting.reset(token)


@contextmanager
def _drafting(path: Either) -> Iterator[Either]:
    path = path.resolve()  # write through a link, not over it
    draft, waiting = _draft_beside(path), _waiting.get()
    try:
        yield draft
        if waiting is None:
            _put_in_place(draft, path)
        else:
            waiting.append((draft, path))
    except BaseException:
        _remove(draft)
        raise


def _put_in_place(draft: Place, path: Place) -> None:
    if isinstance(draft, ObjectPath) and isinstance(path, ObjectPath):
        _replace_objects(draft, path) if draft.is_dir() else draft.copy_to(path)
        _remove(draft)
        return
    assert isinstance(draft, Path)
    assert isinstance(path, Path)
    if not (draft.is_dir() and path.is_dir()):
        draft.replace(path)
        return
    # No portable call swaps two folders, so the old one steps aside, and returns on a failure.
    aside = _draft_beside(path)
    try:
        path.rename(aside)
        draft.rename(path)
    finally:
        if aside.exists() and not path.exists():
            aside.rename(path)
        _remove(aside)


def _replace_objects(draft: ObjectPath, folder: ObjectPath) -> None:
    """Part by part. After a failure the earlier parts return, if the store still answers."""

    def fill(target: ObjectPath, source: ObjectPath) -> None:
        (target / FINISHED).unlink()
        names = {part.name for part in source.files() if not part.name.startswith((".", "_"))}
        at_once(lambda name: (source / name).copy_to(target / name), names)
        at_once(ObjectPath.unlink, [part for part in target.files() if part.name not in names])
        if names:
            (target / FINISHED).touch()

    aside = _draft_beside(folder)
    try:
        fill(aside, folder)
    except BaseException:
        _remove(aside)
        raise
    try:
        fill(folder, draft)
    except BaseException:
        fill(folder, aside)  # if this fails too, the earlier parts stay aside
        _remove(aside)
        raise
    _remove(aside)


def _remove(draft: Place) -> None:
    if isinstance(draft, ObjectPath):
        with suppress(OSError):  # it must not hide the failure that led here
            at_once(ObjectPath.unlink, draft.files())
            draft.unlink()
    elif draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)


def _draft_beside(path: Either) -> Either:
    return path.with_name(_draft_name(path))


def _draft_name(path: Place) -> str:
    return f"{_draft_prefix(path)}{secrets.token_hex(8)}.part"


def _draft_prefix(path: Place) -> str:
    return f".ad-{zlib.crc32(os.fsencode(path.name)):08x}-"
