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

_LONGEST_SECONDS = 3600
_HEADROOM = 3  # gates run in parallel, so each is slower than the survey was
_LOGGED_CHARACTERS = 8000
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
    checks = _suites(replace(Files.at(repo, job.base), names=own), state.terms.settings.project.test)
    records = [record for check in checks if (record := _run(services, state, job, check, baseline))]
    folder = next((name for name, _ in Counter(map(posixpath.dirname, tests)).most_common(1)), None)
    samples = sorted((path for path in tests if posixpath.dirname(path) == folder), key=files.__getitem__)
    shallow = [path for path in files if path.count("/") < 2]
    found = Survey(
        baseline=baseline.model_copy(update={"failing": tuple(name for r in records for name in r.failing)}),
        suites=tuple(records),
        conventions=tuple(path for name in _CONVENTIONS for path in shallow if re.fullmatch(name, path, re.I))[:8],
        test_folder=folder,
        sample_test=samples[len(samples) // 2] if samples else None,
    )
    return Surveyed(survey=found)


def _suites(project: Files, given: str | None) -> Iterator[Check]:
    if not (given and given.strip()):
        found = list(registry.detect_suites(project))
    else:
        found = [] if given.strip().casefold() == "none" else [(registry.TEST_RUNNERS["command"], given)]
    for runner, command in found:
        scripts = tuple(scripts_behind(command, project.read)) if runner.runs_scripts else ()
        yield Check(kind="suite", origin="project", runner=runner.name, command=command, frozen=scripts, native=True)


def _run(services: RunServices, state: State, job: Job, check: Check, baseline: Baseline) -> Record | None:
    """Runs the suite on the baseline. Returns None if it turns out to have no test."""
    allowed = state.bounds.check_seconds
    contract = Contract(commit=baseline.commit, skeleton=baseline.commit, checks=(), baseline=baseline)
    patient = check.but(seconds=max(allowed, _LONGEST_SECONDS))
    record = services.checker.run(patient, baseline.commit, contract, retry=False)
    if record.broken or record.exit_code is None:
        raise _cannot_run(services, job, record)
    if check.runner != "command" and not (record.tests or record.failing):
        return None
    needed = math.ceil(record.seconds * _HEADROOM)
    return record.model_copy(update={"check": check.but(seconds=needed) if needed > allowed else check})


def _cannot_run(services: RunServices, job: Job, record: Record) -> Halt:
    """Logs the details, and returns a Halt of one sentence."""
    printed = clip(services.ledger.text(record.output).strip(), _LOGGED_CHARACTERS)
    evidence = "\n\n".join(filter(None, (f"`{record.check.command}`: {record.reason}", printed, _WHAT_HELPS)))
    services.transcript_of(job.id).write(ev.Absorbed(mechanism="tests_cannot_run", evidence=evidence))
    sentence = (
        f"The project's own tests cannot run ({one_line(record.reason, 160).rstrip('.')}); "
        "`makegood log` has their output, and the settings that help."
    )
    return Halt("tests_cannot_run", sentence, f'{RESUME} --set project.test="…"')
