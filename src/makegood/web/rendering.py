"""Sets up the page templates, which escape every text."""

import re
import time
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from makegood.core.errors import RESUME
from makegood.core.job_kinds import JOB_KINDS
from makegood.core.stages import STAGES
from makegood.core.text import clip, count, one_line, printable
from makegood.sandbox.backends import confines
from makegood.views import figures
from makegood.views.jobs import PHASES, owner_of_job
from makegood.views.log import doing
from makegood.web.wording import for_a_page, proposed_settings

STATIC = Path(__file__).with_name("static")

# The activity of each role, which sets the colour of its bars.
_KINDS = {name: kind.activity for name, kind in JOB_KINDS.items() if kind.activity}


def environment(clean: Callable[[str], str] = printable) -> Environment:
    """`clean` is applied to every text on its way into a page."""

    def prose(text: str) -> Markup:
        parts = re.split(r"(?<!`)`([^`\n]+)`(?!`)", clean(text))
        return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in enumerate(parts))

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: clean(value) if type(value) is str else value,
    )
    templates.filters |= {
        "prose": prose,
        "clip": clip,
        "one_line": one_line,
        "count": count,
        "dollars": figures.dollars,
        "short": figures.short,
        "duration": figures.duration,
        "clock": figures.clock,
        "day": lambda moment: time.strftime("%d %b %Y, %H:%M", time.localtime(moment)).lstrip("0"),
        "commit": lambda commit: commit[:10],
        "number": lambda number: f"{number:,}",
        "plain": lambda number: f"{number:f}".rstrip("0").rstrip("."),
        "share": lambda part, whole: f"{100 * part / whole if whole else 0:.2f}%",
        "segment": lambda text: quote(text, safe="", errors="replace"),
        "words": lambda name: name.replace("_", " "),
        "kind": lambda job: _KINDS.get(job.partition("/")[0], "checking"),
        "edited": _edited,
        "owner": owner_of_job,
        "doing": doing,
        "test_name": lambda id: id.partition("::")[2] or id,  # its check names the file
        "for_a_page": for_a_page,
        "proposed": proposed_settings,
    }
    templates.globals |= {"RESUME": RESUME, "STAGES": STAGES, "PHASES": PHASES, "confines": confines}
    return templates


def _edited(before: str, after: str) -> Iterator[tuple[str, str, str]]:
    """Compares two texts by word. Yields the words removed, the words added, and the unchanged words after them."""
    old, new = before.split(), after.split()
    at_old = at_new = 0
    for same in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        gone, come = old[at_old : same.a], new[at_new : same.b]
        at_old, at_new = same.a + same.size, same.b + same.size
        yield " ".join(gone), " ".join(come), " ".join(new[same.b : at_new])
