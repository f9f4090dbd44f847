"""Keeps this machine's keys, addresses and paths out of files that are meant to be committed."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from makegood.core import events as ev
from makegood.core.events import Entry
from makegood.core.settings import Settings
from makegood.models.providers import secret_variables
from makegood.models.scrub import Scrubber
from makegood.runtime.user_files import flat


def masker(folder: Path, entries: Iterable[Entry], *, in_code: bool = False) -> Callable[[str], str]:
    """Returns a function that removes keys, servers' addresses and this machine's folders from a text.

    In code, a bare host and port or a path as short as /app is more likely the program's own, and stays.
    """
    terms = [entry.event.terms for entry in entries if isinstance(entry.event, ev.Started | ev.Resumed)]
    models = [each.settings.models for each in terms]
    servers = [server.url for each in models for server in each.servers.values()]
    urls = {url.rstrip("/") for url in (*(each.base_url for each in models), *servers) if url}
    folders = dict.fromkeys((folder, folder.resolve()), ".")
    masks = {rf"{re.escape(str(path))}/\.makegood/work/[\w.-]+": "." for path in folders}
    folders |= ({Path(sys.prefix): "VENV"} if sys.prefix != sys.base_prefix else {}) | {Path.home(): "~"}
    masks |= {re.escape(str(path)): name for path, name in folders.items() if len(path.parts) > 1 + in_code}
    masks |= {re.escape(url): "SERVER" for url in urls}
    masks |= {re.escape(url.split("/")[2]): "SERVER" for url in urls if not in_code}
    pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(f'({mask})' for mask in masks)})(?![\w-]|\.\w)")
    stand_ins, scrubber = ["", *masks.values()], Scrubber(os.environ, chain(*map(secret_variables, models)))
    return lambda text: pattern.sub(lambda match: stand_ins[match.lastindex or 0], scrubber.data(text))


def chosen(settings: Settings) -> dict[str, str | int | float]:
    """The settings that differ from the defaults, by full name, except the default model and the servers."""
    usual = dict(flat(Settings().model_dump()))
    return {
        name: "none" if value is None else json.dumps(value) if isinstance(value, tuple) else value
        for name, value in flat(settings.model_dump())
        if value != usual.get(name) and not re.match(r"models\.(default|base_url|servers|headers)\b", name)
    }
