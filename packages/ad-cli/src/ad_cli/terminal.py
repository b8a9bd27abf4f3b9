"""Everything that reaches the terminal goes through here, so a user's text stays text."""

import re
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from ad_core import progress_to

if TYPE_CHECKING:
    from rich.console import Console

# Controls, line separators, and the marks that reverse the direction of what follows.
_UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_MARKS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_FIRST_RUN = (
    "this first run takes longer, because the detector is being compiled for this machine; "
    "later runs reuse that"
)


def inert(text: str) -> str:
    r"""Spell out the characters that a terminal would act on.

    >>> print(inert("\x1b[31mred\n"))
    \x1b[31mred\n
    """
    return "".join(
        ascii(c)[1:-1]
        if c in _DIRECTION_MARKS or unicodedata.category(c) in _UNSAFE_CATEGORIES
        else c
        for c in text
    )


def without_passwords(text: str) -> str:
    """For a misplaced word of the command line, which may be a database's URL.

    >>> without_passwords("not known: postgresql://ann:a@b@host/shop?password=c@d")
    'not known: postgresql:***@host/shop?***'
    """
    text = re.sub(r"(?is)(password|pwd)\s*=.*", "***", text)
    return re.sub(r"(?s)(?<=\w):(?! ).*@", ":***@", text)


def tell(kind: str, message: str) -> None:
    """One line on standard error."""
    print(f"ad: {kind}: {inert(message)}", file=sys.stderr)


class Page:
    """Standard output, wrapped to the terminal's width."""

    def __init__(self) -> None:
        self._console = _console(stderr=False)

    def line(self, text: str = "", *, bold: bool = False) -> None:
        self._console.print(inert(text), style="bold" if bold else None)

    def table(
        self, rows: Iterable[Sequence[str]], align: str, header: Sequence[str] | None = None
    ) -> None:
        """``align`` has "<" or ">" for each column. The last column wraps."""
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False, show_header=header is not None)
        for position, side in enumerate(align):
            table.add_column(
                Text(inert(header[position])) if header else "",
                justify="left" if side == "<" else "right",
                no_wrap=position < len(align) - 1 and self._console.width >= 70,
                overflow="fold",
            )
        for row in rows:
            table.add_row(*(Text(inert(cell)) for cell in row))
        with self._console.capture() as captured:
            self._console.print(table)
        for line in captured.get().splitlines():
            print(line.rstrip())


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the current stage on standard error, if a person is watching."""
    with explaining_compilation() as watch, _stage_display() as show:

        def listen(stage: str, done: int, total: int) -> None:
            watch()
            show(stage, done, total)

        with progress_to(listen):
            yield


@contextmanager
def explaining_compilation() -> Iterator[Callable[[], None]]:
    """Say once why a first run is slow. Call what it yields until the detector is loaded.

    numba is a plugin's choice and is slow to import, so it is only watched if it is there.
    """
    with ExitStack() as stack:
        watching, once = False, threading.Lock()

        def watch() -> None:
            nonlocal watching
            events: Any = sys.modules.get("numba.core.event")
            if watching or events is None:
                return

            class Listener(events.Listener):
                def on_start(self, event: Any) -> None:  # not called for code from the cache
                    if once.acquire(blocking=False):
                        tell("note", _FIRST_RUN)

                def on_end(self, event: Any) -> None:
                    pass

            watching = True
            stack.enter_context(events.install_listener("numba:compile", Listener()))

        yield watch


@contextmanager
def _stage_display() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    parts = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*parts, console=_console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        current = ("starting", 0)

        def show(stage: str, done: int, total: int) -> None:
            nonlocal task, current
            if (stage, total) != current:
                bar.remove_task(task)
                # A stage of one step has no progress to show, so its bar pulses.
                task = bar.add_task(inert(stage), total=total if total > 1 else None)
                current = (stage, total)
            bar.update(task, completed=done)

        yield show


def _console(stderr: bool) -> "Console":
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:  # rich would exit with a status of its own
            raise BrokenPipeError

    return Plain(stderr=stderr, markup=False, emoji=False, highlight=False)
