"""``--config``: options from a TOML file. The command's own parser checks their values."""

import argparse
import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ad_cli.terminal import tell, without_passwords
from ad_table import InputError

_MOST_BYTES = 1 << 20


def add_config(
    arguments: argparse.Namespace, commands: Mapping[str, argparse.ArgumentParser]
) -> None:
    """Fill in what the command line leaves open. An option that repeats gets the values of both."""
    path, name = arguments.config, arguments.command
    jobs = {n: options for n, p in commands.items() if "json" in (options := _options(p))}
    settings = _read(path)
    sections = {job: settings.pop(job) for job in jobs if isinstance(settings.get(job), dict)}
    for job, section in sections.items():
        _check_names(section, jobs[job], f"{path}: [{job}]")
    _check_names(settings, {key for options in jobs.values() for key in options}, f"{path}:")
    options = jobs[name]
    words: dict[argparse.Action, list[str]] = {}
    for key, value in (*settings.items(), *sections.get(name, {}).items()):
        if action := options.get(key.replace("-", "_")):
            own = list(_words(action, value, f"{path}: {key}"))
            words[action] = words.get(action, []) + own if _repeats(action) else own
        else:
            other = next(job for job in jobs if key.replace("-", "_") in jobs[job])
            tell("note", f"{path}: ad {name} does not take {key}; put it under [{other}]")
    stand_ins = ["-" for action in commands[name]._actions if not action.option_strings]
    try:
        given = commands[name].parse_args([*stand_ins, *(w for own in words.values() for w in own)])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for action in (action for action, own in words.items() if own):
        value = getattr(given, action.dest)
        if action.dest in arguments:
            on_line = getattr(arguments, action.dest)
            value = value + on_line if _repeats(action) else on_line
        setattr(arguments, action.dest, value)


def _read(path: str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"{path} is over 1 MB, so it is no --config file")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {without_passwords(path)}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not a TOML file: {error}") from error


def _options(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """By their long names and by their keywords in Python, as with ``rule`` and ``rules``."""
    return {
        key: action
        for action in parser._actions
        if action.option_strings and action.dest not in ("help", "config")
        for key in (action.dest, action.option_strings[-1][2:].replace("-", "_"))
    }


def _check_names(settings: Mapping[str, Any], known: Any, where: str) -> None:
    for key in settings:
        if key.replace("-", "_") not in known:
            near = difflib.get_close_matches(key, list(known), 1)
            hint = f"; did you mean {near[0].replace('_', '-')}?" if near else ""
            raise InputError(f"{where} there is no option {key}{hint}")


def _repeats(action: argparse.Action) -> bool:
    return isinstance(action, argparse._AppendAction)


def _words(action: argparse.Action, value: Any, where: str) -> Iterator[str]:
    """The value as it would stand on the command line."""
    option = action.option_strings[-1]
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise InputError(f"{where} takes true or false")
        yield from [option] * value
    elif action.dest == "set" and isinstance(value, dict):
        yield from (f"{option}={key}={item!r}" for key, item in value.items())
    else:
        for item in value if _repeats(action) and isinstance(value, list) else [value]:
            if isinstance(item, bool) or not isinstance(item, (str, int, float)):
                more = ", or a list of them" * _repeats(action)
                raise InputError(f"{where} takes one text or number{more}")
            yield f"{option}={item}"
