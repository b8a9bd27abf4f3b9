"""Make numba's cache of machine code safe to upgrade under, and never a reason to fail.

numba renews a cache only when the kernel's own file changes, loads whatever bytes it finds, and
passes on any error in reading or writing them. So the files are named after the kernel's
fingerprint, each has a checksum, and the dispatcher's ``compile`` recovers from errors.
"""

from __future__ import annotations

import hashlib
import re
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.errors import NumbaError

from ad_classic._fingerprint import fingerprint


class KernelCache:
    """Stands in for a dispatcher's ``compile``, which numba calls once for each signature."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._compile = dispatcher, dispatcher.compile
        self._context = dispatcher.targetctx
        self._lock = threading.Lock()
        self._key = ""
        self._folder: Path | None = None

    def compile(self, signature: Any) -> Any:
        with self._lock:
            if not self._key:  # not on decorating: a helper may be defined below its kernel
                self._open(fingerprint(self._dispatcher))
                self._dispatcher.targetctx = _LoadingContext(self._context)
        misses = self._misses()
        try:
            entry_point = self._compile(signature)
            # Two processes that save at once can leave one signature's code under another's name.
            if isinstance(signature, tuple) and signature not in self._dispatcher.signatures:
                raise LookupError(signature)
        except NumbaError:  # the kernel's own fault
            raise
        except Exception:
            entry_point = self._recover(signature)
        if self._misses() > misses:
            self._tidy()
        return entry_point

    def _misses(self) -> int:
        return sum(self._dispatcher.stats.cache_misses.values())

    def _recover(self, signature: Any) -> Any:
        """After a failed read, start with no files. After a failed write, the code is there."""
        self._dispatcher.targetctx = self._context
        if signature not in self._dispatcher.signatures:
            with self._lock:
                self._discard(self._files(self._key))
        with suppress(OSError):
            return self._compile(signature)
        return self._compile(signature)  # the write failed, and is not tried again

    def _open(self, key: str) -> None:
        """Use the files of this key, less those that are damaged."""
        function = self._dispatcher.py_func
        name, self._key = function.__qualname__, key
        function.__qualname__ = f"{name}.{key}"  # numba names the files after it
        try:
            self._dispatcher.enable_caching()
            self._folder = Path(self._dispatcher.stats.cache_path)
        except (RuntimeError, OSError):  # numba found nowhere to write
            return
        finally:
            function.__qualname__ = name
        # Damaged machine code would not raise an error: it would crash, or compute nonsense.
        code_files = [file for file in self._files(key) if file.suffix == ".nbc"]
        self._discard([file for file in code_files if not _is_intact(file)])

    def _discard(self, files: list[Path]) -> None:
        if not all(map(_remove, files)):
            self._open(uuid.uuid4().hex[:16])  # out of their way

    def _tidy(self) -> None:
        """Write the checksums of new code, and remove the code of other fingerprints."""
        for file in self._files(self._key):
            if file.suffix == ".nbc":
                with suppress(OSError):
                    file.with_suffix(".sum").write_bytes(_checksum(file))
        # Kernels that one factory makes share a name, and none of them outdates another.
        if "<locals>" not in self._dispatcher.py_func.__qualname__:
            for file in set(self._files("[0-9a-f]{16}")) - set(self._files(self._key)):
                _remove(file)

    def _files(self, key_pattern: str) -> list[Path]:
        """This kernel's files for this Python, such as ``trees._walk.KEY-80.py311.1.nbc``."""
        function = self._dispatcher.py_func
        name = re.sub(
            "[<>]", "", f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}"
        )
        python = "py{}{}".format(*sys.version_info)
        pattern = re.compile(rf"{re.escape(name)}\.{key_pattern}-\w+\.{python}.*\.(nbi|nbc|sum)")
        with suppress(OSError):
            if self._folder:
                return [file for file in self._folder.iterdir() if pattern.fullmatch(file.name)]
        return []


class _LoadingContext:
    """numba's context, as the cache sees it: a refresh readies the runtime, not the compiler.

    That saves a tenth of a short run. Code that is found needs no more, and compiling refreshes the
    real context. If numba comes to need more, ``KernelCache`` goes back to the real one.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        from numba.core.runtime import rtsys

        rtsys.initialize(self._context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def _checksum(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def _is_intact(file: Path) -> bool:
    try:
        return file.with_suffix(".sum").read_bytes() == _checksum(file)
    except OSError:
        return False


def _remove(file: Path) -> bool:
    """Whether the file is gone, which another process may have seen to."""
    try:
        file.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
