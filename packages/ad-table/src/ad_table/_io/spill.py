"""Values that wait between two passes: on disk, unless the input itself is in memory."""

import pickle
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from ad_table._io.scratch import Scratch, naming_scratch


class Spill:
    """A list of values under each key. Only this process writes the files that it unpickles."""

    def __init__(self, scratch: Scratch | None) -> None:
        self._scratch = scratch
        self._paths: dict[Hashable, Path] = {}
        self._held: dict[Hashable, list[Any]] = {}

    def add(self, key: Hashable, value: Any) -> None:
        if self._scratch is None:
            return self._held.setdefault(key, []).append(value)
        if key not in self._paths:
            self._paths[key] = self._scratch.new_path()
        with naming_scratch(self._paths[key]), self._paths[key].open("ab") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)

    def all(self, key: Hashable) -> list[Any]:
        values = list(self._held.get(key, ()))
        if key in self._paths:
            with self._paths[key].open("rb") as file:
                while file.peek(1):
                    values.append(pickle.load(file))
        return values

    def one(self, key: Hashable) -> Any:
        (value,) = self.all(key)
        return value

    def pop(self, key: Hashable) -> list[Any]:
        values = self.all(key)
        self._held.pop(key, None)
        if key in self._paths:
            self._paths.pop(key).unlink()
        return values
