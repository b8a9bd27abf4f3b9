"""Replace a file or a folder all at once or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of ``path`` only if the block ends normally."""
    path = path.resolve()  # write through a link, not over it
    draft = _draft_beside(path)
    try:
        with draft.open("xb") as file:
            if path.exists():  # before any data, so that a private file stays private
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder that takes the place of ``path`` only if the block ends normally."""
    path = path.resolve()
    with draft_folder(path) as draft:
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        for leftover in draft.glob(".*"):  # from a writer that was killed
            leftover.unlink()
        # No portable call swaps two folders, so the old one steps aside, and returns on a failure.
        aside = _draft_beside(path)
        try:
            if path.exists():
                path.rename(aside)
            draft.rename(path)
        except BaseException:
            if aside.exists() and not path.exists():
                aside.rename(path)
            raise
        shutil.rmtree(aside, ignore_errors=True)


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside ``path``, for the time of the block."""
    draft = _draft_beside(path.resolve())
    try:
        draft.mkdir()
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".ad-{secrets.token_hex(8)}.part")
