"""``ad list``."""

import argparse
from typing import Any

import ad_core
from ad_cli.terminal import Page


def add_to(commands: Any) -> None:
    summary = "list the installed detectors"
    commands.add_parser("list", help=summary, description=summary).set_defaults(run=run)


def run(_: argparse.Namespace) -> None:
    rows = [(s.name, s.kind, s.distribution, s.summary) for s in ad_core.list_detectors()]
    Page().table(rows, "<<<<", header=("detector", "kind", "package", "summary"))
