"""Replace a file all at once or not at all."""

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
    draft = path.with_name(f".ad-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():  # before any data, so that a private file stays private
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
