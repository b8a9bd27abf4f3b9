"""Replace a file or a folder all at once or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

# Finished drafts, each with its place, that wait for the end of `together`.
_waiting: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("ad_drafts", default=None)


@contextmanager
def together() -> Iterator[None]:
    """What the block replaces takes its place only when all of it has been written."""
    drafts: list[tuple[Path, Path]] = []
    try:
        with _waiting_in(drafts):
            yield
        for draft, path in drafts:
            _put_in_place(draft, path)
    finally:
        for draft, _ in drafts:
            _remove(draft)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of ``path`` only if the block ends normally."""
    with _drafting(path) as draft, draft.open("xb") as file:
        if path.exists():  # before any data, so that a private file stays private
            shutil.copymode(path, draft)
        yield file


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder that takes the place of ``path`` only if the block ends normally."""
    with _drafting(path) as draft, _waiting_in(None):
        draft.mkdir()
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        for leftover in draft.glob(".*"):  # from a writer that was killed
            leftover.unlink()


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside ``path``, for the time of the block."""
    draft = _draft_beside(path.resolve())
    try:
        draft.mkdir()
        yield draft
    finally:
        _remove(draft)


@contextmanager
def _waiting_in(drafts: list[tuple[Path, Path]] | None) -> Iterator[None]:
    token = _waiting.set(drafts)
    try:
        yield
    finally:
        _waiting.reset(token)


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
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


def _put_in_place(draft: Path, path: Path) -> None:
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


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".ad-{secrets.token_hex(8)}.part")
