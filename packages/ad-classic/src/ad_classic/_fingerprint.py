"""A digest of everything that goes into a kernel's machine code.

numba freezes into a kernel the functions that it calls and the global values that it reads, from
any file or package. They are read here as they are in memory, which is what numba compiles even if
the files have been replaced since.
"""

from __future__ import annotations

import hashlib
import os
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any, Iterator

import numba.extending
import numpy as np

# Their versions stand for all that is in them.
_TOOLS = ("llvmlite", "numba", "numpy")
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")
# Neither the file nor the line numbers: moving a helper changes no machine code.
_CODE_FIELDS = ("co_code", "co_exceptiontable", "co_names", "co_varnames", "co_freevars")


def fingerprint(compiled: Any) -> str:
    """Sixteen hexadecimal digits that change whenever compiling ``compiled`` could."""
    versions = [sys.modules[tool].__version__ for tool in _TOOLS]
    settings = [getattr(numba.config, name) for name in _SETTINGS]
    parts = _describe((compiled, versions, settings), (), set())
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:16]


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """``names`` are those in the code that uses ``value``, so its attributes are among them."""
    parts: list[Any] = []
    yield type(value).__name__
    if isinstance(value, (tuple, list, dict)):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        parts = list(value.items() if isinstance(value, dict) else value)
    elif isinstance(value, (set, frozenset)):
        yield from sorted(map(repr, value))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, CodeType):
        parts = [*(getattr(value, field, None) for field in _CODE_FIELDS), value.co_consts]
    elif isinstance(value, (FunctionType, ModuleType, type)):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        yield f"{module} {value.__name__}"
        if isinstance(value, FunctionType):
            names = _names_in(value.__code__)
        if not _is_tool(module) and (value, names) not in seen:
            seen.add((value, names))
            parts = _contents(value, names)
    elif numba.extending.is_jitted(value):
        parts = [value.py_func, value.targetoptions, value.locals]
    elif hasattr(value, "__wrapped__"):  # an intrinsic, among others
        parts = [value.__wrapped__]
    else:
        yield repr(value)
    for part in parts:
        yield from _describe(part, names, seen)


def _contents(owner: FunctionType | ModuleType | type, names: tuple[str, ...]) -> list[Any]:
    """What a function is made of, or those attributes of a module or class that may be used."""
    if not isinstance(owner, FunctionType):
        used = {name: getattr(owner, name) for name in names if hasattr(owner, name)}
        if isinstance(owner, type):  # an instance may be handed on, so any method may be called
            used.update((k, v) for k, v in vars(owner).items() if isinstance(v, FunctionType))
        return [used, getattr(owner, "_fields", None), dict(getattr(owner, "__members__", {}))]
    used = {name: owner.__globals__[name] for name in names if name in owner.__globals__}
    enclosed = [cell.cell_contents for cell in owner.__closure__ or ()]
    return [owner.__code__, used, enclosed, owner.__defaults__, owner.__kwdefaults__]


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return tuple(sorted(set(code.co_names).union(*inner)))


def _is_tool(module: str | None) -> bool:
    """Whether the module is part of the compiler, of numpy or of Python itself."""
    top = str(module).partition(".")[0]
    if top in _TOOLS or top in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return file.startswith(os.path.dirname(os.__file__) + os.sep) and "-packages" not in file
