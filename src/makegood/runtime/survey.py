"""Finds out how an existing project is laid out and tested, before the operator is asked or a model is paid."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from makegood.agents.check_specs import scripts_behind
from makegood.agents.context import RunServices
from makegood.core import events as ev
from makegood.core.checks import Baseline, Check, Contract, Record, is_under
from makegood.core.errors import RESUME, Halt
from makegood.core.existing import Survey
from makegood.core.jobs import Job, Surveyed
from makegood.core.state import State
from makegood.core.text import clip, one_line
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.ecosystems.registry import is_test
from makegood.runtime.survey_gaps import gaps_in, guards_anything
from makegood.runtime.survey_linters import survey_linters

_LONGEST_SECONDS = 3600
_HEADROOM = 3  # gates run in parallel, so each is slower than the survey was
_LOGGED_CHARACTERS = 8000
_TURNED_OFF = "project.test is `none`, so they are not run."
_WHAT_HELPS = (
    "The tests run on a checkout of HEAD, without the files that git ignores. "
    "These settings help: project.setup (run first), project.env, project.services (a database, say), "
    "project.mounts, and project.test (another command, or `none` to do without them)."
)
# Files that describe a project's conventions, with the most useful in a prompt first.
_CONVENTIONS = (
    r"(AGENTS|CLAUDE)\.md",
    r"(\.github/|docs/)?CONTRIBUTING(\.\w+)?",
    r"README(\.\w+)?",
    "|".join(each.described_by for each in registry.ECOSYSTEMS if each.described_by),
    "|".join([r"\.editorconfig", *(each.formatted_by for each in registry.ECOSYSTEMS if each.formatted_by)]),
)


def survey(services: RunServices, state: State, job: Job) -> Surveyed:
    assert job.base
    repo = services.repo
    apart = (*(path for check in state.memory.checks for path in check.frozen), *state.memory.set_apart)
    baseline = Baseline(commit=job.base, set_apart=tuple(dict.fromkeys(apart)))
    files = repo.files(job.base)
    own = dict.fromkeys(path for path in files if not (is_test(path) and is_under(path, baseline.set_apart)))
    tests = list(filter(is_test, own))
    project, settings = replace(Files.at(repo, job.base), names=own), state.terms.settings.project
    unchanged = Contract(commit=job.base, skeleton=job.base, checks=(), baseline=baseline)
    checks = _suites(project, settings.test)
    records = [record for check in checks if (record := _run(services, state, job, check, unchanged))]
    gaps = [_TURNED_OFF] if _is_none(settings.test) else list(gaps_in(records, own))
    if gaps and not (_is_none(settings.test) or state.memory.checks or any(map(guards_anything, records))):
        raise _stop(services, job, "None of the project's own tests can guard the run", gaps[0], gaps)
    linters, linter_gaps = survey_linters(services, project, unchanged) if settings.lint else ([], [])
    folder = next((name for name, _ in Counter(map(posixpath.dirname, tests)).most_common(1)), None)
    samples = sorted((path for path in tests if posixpath.dirname(path) == folder), key=files.__getitem__)
    shallow = [path for path in files if path.count("/") < 2]
    found = Survey(
        baseline=baseline.model_copy(update={"failing": tuple(name for r in records for name in r.failing)}),
        suites=tuple(records),
        conventions=tuple(path for name in _CONVENTIONS for path in shallow if re.fullmatch(name, path, re.I))[:8],
        test_folder=folder,
        sample_test=samples[len(samples) // 2] if samples else None,
        linters=tuple(linters),
        gaps=tuple(gaps),
        linter_gaps=tuple(linter_gaps),
    )
    return Surveyed(survey=found)


def _suites(project: Files, given: str | None) -> Iterator[Check]:
    if not (given and given.strip()):
        found = list(registry.detect_suites(project))
    else:
        found = [] if _is_none(given) else [(registry.TEST_RUNNERS["command"], given)]
    for runner, command in found:
        scripts = tuple(scripts_behind(command, project.read)) if runner.runs_scripts else ()
        yield Check(kind="suite", origin="project", runner=runner.name, command=command, frozen=scripts, native=True)


def _run(services: RunServices, state: State, job: Job, check: Check, unchanged: Contract) -> Record | None:
    """Runs the suite on the baseline. Returns None if it turns out to have no test."""
    allowed = state.bounds.check_seconds
    patient = check.but(seconds=max(allowed, _LONGEST_SECONDS))
    record = services.checker.run(patient, unchanged.commit, unchanged, retry=False)
    if record.broken or record.exit_code is None:
        printed = clip(services.ledger.text(record.output).strip(), _LOGGED_CHARACTERS)
        details = [f"`{check.command}`: {record.reason}", printed]
        raise _stop(services, job, "The project's own tests cannot run", record.reason, details)
    if check.runner != "command" and not (record.tests or record.failing or record.skipped):
        return None
    needed = math.ceil(record.seconds * _HEADROOM)
    return record.model_copy(update={"check": check.but(seconds=needed) if needed > allowed else check})


def _is_none(command: str | None) -> bool:
    return (command or "").strip().casefold() == "none"


def _stop(services: RunServices, job: Job, what: str, why: str, details: list[str]) -> Halt:
    """The stop is one sentence, and the details go to the log."""
    evidence = "\n\n".join(filter(None, (*details, _WHAT_HELPS)))
    services.transcript_of(job.id).write(ev.Absorbed(mechanism="tests_cannot_run", evidence=evidence))
    sentence = (
        f"{what} ({one_line(why, 160).rstrip('.')}); `makegood log` has their output, and the settings that help."
    )
    return Halt("tests_cannot_run", sentence, f'{RESUME} --set project.test="…"')
