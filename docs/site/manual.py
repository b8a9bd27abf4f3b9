"""A Sphinx extension: menus from plain Markdown, offline formulas, and a complete reference."""

import importlib
import re
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util import logging

PAGES_WITH_MENUS = ("docs/index", "docs/api", "docs/benchmarks")
FIRST_LINK_IN_A_ROW = re.compile(r"^\| \[(.+?)\]\((.+?)\.(?:md|rst)\)", re.MULTILINE)


def add_menus(app, page, source):
    """Sphinx wants toctree directives, which GitHub would show as code."""
    if page not in PAGES_WITH_MENUS:
        return
    menus = ""
    for section in source[0].split("\n## "):
        links = FIRST_LINK_IN_A_ROW.findall(section)
        entries = "".join(f"{title.replace('`', '')} <{path}>\n" for title, path in links)
        caption = "" if section.startswith("#") else f":caption: {section.splitlines()[0]}\n"
        if entries:
            menus += f"```{{toctree}}\n:hidden:\n{caption}\n{entries}```\n\n"
    title, body = source[0].split("\n", 1)
    source[0] = f"{title}\n\n{menus}{body}"


def write_formula(writer, node):
    """Browsers draw MathML themselves, so no script or font is fetched."""
    inline = isinstance(node, nodes.math)
    mathml = convert(node.astext(), display="inline" if inline else "block")
    if "\\" in mathml:  # it passes on a command that it does not know
        logging.getLogger(__name__).warning(f"cannot draw {node.astext()}", location=node)
    writer.body.append(mathml if inline else f'<div class="formula">{mathml}</div>')
    raise nodes.SkipNode


def format_docstring(app, what, name, member, options, lines):
    """Ours have numpydoc's headings, but `name : meaning` where numpydoc expects a type."""
    text = re.sub(r"^(\w+)\n-{3,}$", r".. rubric:: \1\n", "\n".join(lines), flags=re.MULTILINE)
    # Outside code, |x| is a size, not a substitution.
    text = re.sub(r"(`+[^`]*`+|>>> .*)|\|", lambda found: found[1] or r"\|", text)
    lines[:] = re.sub(r"^(\w+(?:, \w+)*) : ", r"\n-   ``\1``: ", text, flags=re.MULTILINE).split(
        "\n"
    )


def skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds `set_fit_request` and its like, whose text links into its own manual."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def public_names(app):
    """Each name in a package's `__all__`, loaded: autodoc cannot see a lazy export before that."""
    for folder in Path(app.srcdir).glob("packages/*/src/ad_*"):
        package = importlib.import_module(folder.name)
        for name in getattr(package, "__all__", ()):
            getattr(package, name)
            yield f"{folder.name}.{name}"


def check_reference(app, environment):
    for name in sorted(set(public_names(app)) - set(environment.domains["py"].objects)):
        logging.getLogger(__name__).warning(f"docs/api lacks {name}")


def add_front_door(app, error):
    if error is None:
        redirect = '<!doctype html><meta http-equiv="refresh" content="0; url=docs/index.html">'
        Path(app.outdir, "index.html").write_text(redirect)


def setup(app):
    app.connect("builder-inited", lambda app: list(public_names(app)))
    app.connect("autodoc-process-docstring", format_docstring)
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("source-read", add_menus)
    app.connect("env-check-consistency", check_reference)
    app.connect("build-finished", add_front_door)
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
