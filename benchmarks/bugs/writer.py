"""Has a model write ten bugs for an app. It sees what was asked for and the source, and no test or seeded bug."""

import subprocess

from pydantic import Field

from bugs.scoring import clone_with, first_failure
from bugs.talking import converse
from makegood.agents.prompts import fenced
from makegood.agents.role import Arguments, Refusal, Tool
from makegood.core.text_file import readable_text
from makegood.ecosystems import registry

BUGS = 10
_SYSTEM = f"""\
You measure a test suite that you cannot see. Write {BUGS} realistic bugs for the app below: mistakes that a \
maintainer might really make, and that its owner would be sorry to ship. Each is one small edit, is put in alone, and \
leaves the app able to start. Each makes the app go against what was asked for, or against what goes without saying, \
in a way that a user could see. Vary their kind and their place, and prefer the subtle to the obvious."""


class _Bug(Arguments):
    text: str = Field(description="What a user would see go wrong, in one sentence.")
    path: str
    old: str = Field(description="Text that occurs exactly once in the file.")
    new: str


class _Bugs(Arguments):
    bugs: list[_Bug] = Field(min_length=BUGS, max_length=BUGS)


def write_bugs(settings, work, app, asked):
    names = subprocess.check_output(["git", "ls-files"], cwd=app, text=True).splitlines()
    code = (name for name in names if not (registry.serves_tests(name) or registry.is_lock(name) or name[-3:] == ".md"))
    source = {name: readable_text((app / name).read_bytes()) for name in code}

    def faults(bug):
        if source.get(bug["path"], "").count(bug["old"]) != 1 or bug["old"] == bug["new"]:
            yield f"“{bug['text']}”: `old` must occur once in that file, and differ from `new`."
            return
        with clone_with(app, bug) as folder:
            if first_failure(folder, only_start=True):
                yield f"“{bug['text']}”: with it the app does not come up."

    def submit(context, arguments):
        bugs = arguments.model_dump()["bugs"]
        if found := [fault for bug in bugs for fault in faults(bug)]:
            raise Refusal(*found, "Send all of them again.")
        return bugs

    opening = "\n\n".join([asked, "# The source", *(f"## {name}\n{fenced(text)}" for name, text in source.items())])
    tool = Tool("submit_bugs", "Hand in the bugs.", _Bugs, submit, ends=True)
    return converse(settings, work, "bug_writer/root/1", _SYSTEM, opening, [tool])[0]
