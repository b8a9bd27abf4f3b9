"""The HTML report: one page with no outside resources. Ask for it with ``report=`` or --report.

``page`` gathers the parts and fills the templates in ``assets``. The charts are SVG, drawn here,
so they show where scripts are off; the script only sorts, filters and takes verdicts.
"""

from ad_cli.report.page import render

__all__ = ["render"]
