"""Sphinx settings for `nox -s docs`.

The source folder is the repository's root, so that links between its Markdown files are the same
on the site. The pages hold nothing that only Sphinx understands.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "ad"
html_title = "The ad manual"
root_doc = "docs/index"
include_patterns = [
    "docs/*.md",
    "docs/benchmarks/*.md",
    "docs/api/*.rst",
    "historical/*.md",
    "packages/ad-bench/README.md",
]
exclude_patterns = [".*"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "manual"]

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
# As on GitHub, "$5 and $6" is no formula.
myst_dmath_allow_space = myst_dmath_allow_digits = False
smartquotes = False  # it would turn --option into a dash

default_role = "literal"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    # Show what a class has from a private base, but not what it has from these.
    "inherited-members": "Detector, BaseEstimator, BaseException, tuple",
    # The first is scikit-learn's. The rest concern authors, so ad_core.rst alone shows them.
    "exclude-members": "get_metadata_routing, accepts_any_array, is_network, keeps_foreign_scores, "
    "max_block_rows, min_parallel_cells, unsteady_checks, state_version",
}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"

html_theme = "furo"  # it uses the system's fonts
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_search_summary = False  # a page opened from disk may not fetch the others
html_copy_source = html_show_copyright = html_domain_indices = False
