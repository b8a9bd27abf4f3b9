"""A private folder for what does not fit in memory. The TMPDIR variable says where."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ad_table._errors import InputError

_ADVICE = "free some space, or set TMPDIR to a folder on a larger disk"
_making_a_folder = threading.Lock()


class Scratch:
    """The folder is made when it is first needed. It goes on ``close``, or with this object."""

    _folder: str | None = None

    def new_path(self) -> Path:
        """Of an empty file."""
        with _making_a_folder, naming_scratch(Path(tempfile.gettempdir())):
            if self._folder is None:
                # A TemporaryDirectory would warn if a result still held it when Python ends.
                self._folder = tempfile.mkdtemp(prefix="ad-")
                self._remove = weakref.finalize(self, shutil.rmtree, self._folder, True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                return Path(file.name)

    def store(self, blocks: Iterable[bytes]) -> Path:
        path = self.new_path()
        for block in blocks:  # a failure to read is not the temporary file's
            with naming_scratch(path), path.open("ab") as file:
                file.write(block)
        return path

    def close(self) -> None:
        if self._folder is not None:
            self._remove()


def check_room(size: float, doing: str) -> None:
    """Refuse now what would fill the disk later."""
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free
    if size > free:
        raise InputError(
            f"{doing} takes about {size / 1e6:,.0f} MB more, and {folder} has "
            f"{free / 1e6:,.0f} MB free; {_ADVICE}"
        )


@contextmanager
def naming_scratch(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write the temporary file {path}: {error.strerror or error}; {_ADVICE}"
        ) from error
