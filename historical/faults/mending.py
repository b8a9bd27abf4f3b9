"""Copies of the re-creations with one fault mended. The re-creations themselves never change."""

from __future__ import annotations

import inspect
from types import ModuleType
from typing import Any, Callable, Sequence

import numpy as np


def mended(module: ModuleType, *edits: tuple[str, str]) -> Any:
    """A private copy of `module`, run from its source with each (old, new) edit made.

    An edit is the whole difference between the two forms, so nothing else can explain an effect.
    """
    source = inspect.getsource(module)
    for old, new in edits:
        if source.count(old) != 1:
            raise ValueError(f"{module.__name__} holds {old!r} {source.count(old)} times, not once")
        source = source.replace(old, new)
    copy = ModuleType(f"{module.__name__}_mended")
    copy.__package__ = module.__package__
    exec(compile(source, f"<{copy.__name__}>", "exec"), copy.__dict__)
    return copy


def error_of(call: Callable[..., Any], *arguments: Any) -> str | None:
    """The name of the error that the call raises, if it does."""
    try:
        call(*arguments)
    except (ValueError, NameError, np.linalg.LinAlgError) as error:
        return type(error).__name__
    return None


def change(pairs: Sequence[Sequence[float]]) -> str:
    """The means of (published, mended) pairs, and the standard error of their difference."""
    before, after = np.transpose(pairs)
    error = np.std(after - before, ddof=1) / len(pairs) ** 0.5
    return f"{before.mean():.3f} → {after.mean():.3f} (± {error:.3f})"
