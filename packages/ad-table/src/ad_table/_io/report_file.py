"""Write a result as an HTML page.

ad-cli draws the page. It depends on this package, so it is reached through an entry point.
"""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from ad_core import report_progress
from ad_table._errors import InputError
from ad_table._io.listing import Listing
from ad_table._io.output_paths import REPORT, check_file, writing_to
from ad_table._io.places import Place


def check_page(path: Place, source: Listing) -> None:
    """Refuse a page that cannot be written, before any work is spent."""
    check_file(path, source, REPORT)
    _renderer()


def write_page(result: Any, path: Place, source: Listing) -> None:
    check_page(path, source)
    report_progress("drawing the report", 0, 1)
    page = _renderer()(result)
    with writing_to(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be valid Unicode


def _renderer() -> Callable[[Any], str]:
    for entry in entry_points(group="ad.report", name="html"):
        return entry.load()
    raise InputError("a report is drawn by the package ad-cli; install it")
