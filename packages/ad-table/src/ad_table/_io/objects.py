"""A file or folder in an object store, with the part of ``Path``'s interface that ad uses.

fsspec reaches the store, with the credentials that its library finds by itself.
"""

import errno
import io
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any, BinaryIO, TypeVar

from ad_table._errors import InputError
from ad_table._io.extras import needing

Item = TypeVar("Item")
Answer = TypeVar("Answer")

#: Each scheme with the name that it goes by here, and its extra.
SCHEMES = {
    **dict.fromkeys(("s3", "s3a"), ("s3", "s3")),
    **dict.fromkeys(("gs", "gcs"), ("gs", "gcs")),
    **dict.fromkeys(("az", "abfs", "abfss"), ("abfs", "azure")),
}
_REQUESTS_AT_ONCE = 8
_UPLOAD_BYTES, _MOST_UPLOAD_PARTS = 16 << 20, 9_000


@dataclass(frozen=True)
class ObjectPath:
    """It has no ``__fspath__``, so that it is never taken for a local path.

    Whatever goes wrong is an ``OSError``, and only a missing object is taken for one.
    """

    scheme: str
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> "ObjectPath":
        return replace(self, key=f"{self.key}/{name}" if self.key else name)

    @property
    def parts(self) -> tuple[str, ...]:
        return (f"{self.scheme}://{self.bucket}", *(self.key.split("/") if self.key else ()))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "ObjectPath":
        return replace(self, key=self.key.rpartition("/")[0])

    @property
    def parents(self) -> list["ObjectPath"]:
        return [self.parent, *self.parent.parents] if self.key else []

    def with_name(self, name: str) -> "ObjectPath":
        return self.parent / name

    def resolve(self) -> "ObjectPath":
        return self

    absolute = resolve

    def exists(self) -> bool:
        return self._kind() is not None

    def is_file(self) -> bool:
        return self._kind() == "file"

    def is_dir(self) -> bool:
        return self._kind() == "directory"

    def is_fifo(self) -> bool:
        return False

    def stat(self) -> SimpleNamespace:
        with self._reached() as (store, name):
            return SimpleNamespace(st_size=store.info(name)["size"])

    def glob(self, pattern: str) -> list["ObjectPath"]:
        with self._reached() as (store, name):
            return self._below(name, store.glob(f"{name}/{pattern}"))

    def iterdir(self) -> list["ObjectPath"]:
        with self._reached() as (store, name):
            return self._below(name, store.ls(name, detail=False))

    def files(self) -> list["ObjectPath"]:
        """At any depth. A key that ends in a slash only marks a folder."""
        with self._reached() as (store, name):
            return self._below(name, (key for key in store.find(name) if not key.endswith("/")))

    def open(self, mode: str = "rb") -> BinaryIO:
        assert mode == "rb"
        with self._reached() as (store, name):
            return io.BufferedReader(_Reader(store.open(name, block_size=1 << 20)))

    def read_bytes(self) -> bytes:
        with self._reached() as (store, name):
            return bytes(store.cat_file(name))

    def touch(self) -> None:
        with self._reached() as (store, name):
            store.pipe_file(name, b"")

    def mkdir(self) -> None:
        """A folder is there only while it holds something."""
        (self / ".folder").touch()

    def upload(self, file: Path) -> None:
        """A store shows an object only once it is whole."""
        # s3fs would hold 500 MB of it in memory.
        size = max(_UPLOAD_BYTES, file.stat().st_size // _MOST_UPLOAD_PARTS)
        options = {"chunksize": size, "max_concurrency": 4} if self.scheme == "s3" else {}
        with self._reached() as (store, name):
            store.put_file(os.fspath(file), name, **options)

    def copy_to(self, other: "ObjectPath") -> None:
        with self._reached() as (store, name), other._reached() as (_, others):
            store.cp_file(name, others)

    def unlink(self) -> None:
        with suppress(FileNotFoundError), self._reached() as (store, name):
            store.rm_file(name)

    def _kind(self) -> str | None:
        with suppress(FileNotFoundError), self._reached() as (store, name):
            return str(store.info(name)["type"])
        return None

    def _below(self, own: str, names: Iterable[str]) -> list["ObjectPath"]:
        rests = (name[len(own) + 1 :].rstrip("/") for name in names if name.startswith(f"{own}/"))
        return [self / rest for rest in rests if rest]

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        """The store, and this path as the store spells it."""
        with _as_os_errors():
            with needing(SCHEMES[self.scheme][1], f"{self.scheme}://"):
                from fsspec import url_to_fs

                store, bucket = url_to_fs(self.parts[0], use_listings_cache=False)
            yield store, f"{bucket.rstrip('/')}/{self.key}".removesuffix("/")


class _Reader(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _as_os_errors():
            return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors():
            return int(self._file.readinto(buffer))


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, "there is no such bucket or object") from error
    except Exception as error:  # each cloud's library has errors of its own
        kind = PermissionError if isinstance(error, PermissionError) else OSError
        raise kind(" ".join(str(error).split()) or type(error).__name__) from error


def at_once(request: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """A request mostly waits, so several are under way. None still is, once this ends."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)
