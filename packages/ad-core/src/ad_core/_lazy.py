"""Package exports that load on first use, so that listing detectors stays instant."""

from __future__ import annotations

import importlib
import sys
from typing import Any, Callable, Mapping


def lazy_exports(package: str, exports: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a module ``__getattr__`` that imports each name from its submodule when asked.

    A plugin's ``__init__`` runs whenever its detectors are listed, so it must not import numpy::

        __getattr__ = ad_core.lazy_exports(__name__, {"MyDetector": "._detector"})
    """

    def load(name: str) -> Any:
        if name not in exports:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(exports[name], package), name)
        setattr(sys.modules[package], name, value)
        return value

    # So that tab completion knows the names before they are used.
    names = vars(sys.modules[package])
    names["__dir__"] = lambda: sorted({*names, *exports})
    return load
