"""How the experiments and the list of faults put their figures on their pages.

A page is written by hand, except between `<!-- measured: KEY -->` and the next `<!-- end -->`.
"""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import Any, Callable, Mapping

from threadpoolctl import threadpool_limits

FOLDER = Path(__file__).parent
SLOT = re.compile(r"(<!-- measured: (\S+) -->).*?(<!-- end -->)", re.DOTALL)


def slots(page: Path) -> list[str]:
    return [match[2] for match in SLOT.finditer(page.read_text("utf-8"))]


def fill(page: Path, texts: Mapping[str, str]) -> None:
    """Put each text in the slot of its key, and leave the rest of the page as it is."""
    missing = sorted(set(texts) - set(slots(page)))
    if missing:
        raise ValueError(f"{page} has no slot for {', '.join(missing)}")
    filled = SLOT.sub(
        lambda match: match[1] + texts[match[2]] + match[3] if match[2] in texts else match[0],
        page.read_text("utf-8"),
    )
    draft = page.with_name(f".{page.name}.draft")
    draft.write_text(filled, "utf-8")
    draft.replace(page)


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The call's result and its CPU seconds on one thread, which other work barely affects."""
    with threadpool_limits(1):
        start = time.process_time()
        return call(*arguments), time.process_time() - start
