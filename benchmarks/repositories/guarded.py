"""Has makegood work on a project with no settings, and a scripted builder that breaks it."""

import tempfile
import threading
import time
from pathlib import Path

from support import story
from support.server import Server, Step, call, calls, write

import makegood
from makegood.checks import Checker
from makegood.core.checks import Check, Contract
from makegood.ecosystems.registry import open_sandbox
from makegood.runtime.dependencies import dependencies_of
from makegood.runtime.project import Project
from makegood.views.protection import protection_of

_CRITERIA = [{"id": "C1", "text": "PROBE says yes."}]
_CHECKS = [{"criterion": "C1", "kind": "example", "command": "test -e PROBE && echo yes", "stdout": "yes"}]
_END = Step(status=401, body="The benchmark has seen what it needs.")


def _cast(edit):
    """No model helps: the surveyor gives up. The run is ended by whichever job follows the first gate."""
    return {
        "surveyor": [call("give_up", reason="No model answers in this benchmark.")],
        "interviewer": [call("submit_charter", title="Probe", summary="Adds a file.", criteria=_CRITERIA)],
        "architect": [call("submit_contract", checks=_CHECKS, notes="Write PROBE.")],
        "planner": [story.plan(story.unit("probe", ["C1"], files=[]))],
        "builder/probe/1": [calls(write({"PROBE": ""}), call("edit_file", **edit), story.SUBMIT)],
        "builder/probe": [_END],
        "reviewer/probe": [_END],
        "reviewer": [story.APPROVE],
    }


def measure(folder, edit):
    with Server(_cast(edit)) as server:
        status = makegood.build(
            "Add PROBE.",
            folder,
            model="scripted",
            base_url=server.url,
            settings={"sandbox.browser": "off"},
            answers={"done": "PROBE is there."},
            yes=True,
        )
        asked_surveyor = bool(server.seen("surveyor"))
    with Project(folder).journal() as journal:
        state = journal.state
        if not (protection := protection_of(state)):
            return {"guarding": 0, "stop": status.stop.sentence, "asked_surveyor": asked_surveyor}
        records = state.works["probe"].records if "probe" in state.works else ()
        return {
            "guarding": protection.tests,
            "refused": any(record.check.kind == "suite" and not record.passed for record in records),
            "stop": "" if records else status.stop.sentence,
            "asked_surveyor": asked_surveyor,
            "linters": len(state.survey.linters),
            "gaps": protection.gaps,
            "ready_seconds": _ready_seconds(Project(folder), journal),
        }


def _ready_seconds(project, journal):
    """How long an empty check takes, whose packages are in the cache: the first of a run, and a later one."""
    state, stop = journal.state, threading.Event()
    with tempfile.TemporaryDirectory(dir=project.home) as name:
        scratch = Path(name)
        sandbox = open_sandbox(state.terms.settings.sandbox, scratch / "sandbox")
        repo = project.repo(journal.ledger, journal, scratch / "spares")
        dependencies = dependencies_of(project, journal, repo, sandbox, stop, scratch)
        checker = Checker(repo, dependencies, scratch / "checks", lambda data: "", 600, stop)
        contract, seconds = Contract(commit=state.base, skeleton=state.base, checks=()), []
        for _ in range(2):
            began = time.monotonic()
            checker.run(Check(kind="command", origin="system", command="true"), state.base, contract, fresh=True)
            seconds.append(round(time.monotonic() - began, 2))
        return seconds
