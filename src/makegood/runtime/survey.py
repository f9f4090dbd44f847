"""Finds out how an existing project is laid out and tested, before the operator is asked anything."""

import math
import posixpath
import re
from collections import Counter

from makegood.agents.context import RunServices
from makegood.checks.baseline import BaselineTests, not_begun, passing
from makegood.core import events as ev
from makegood.core.checks import Record, Setup
from makegood.core.commit_style import style_of
from makegood.core.errors import RESUME, Halt
from makegood.core.existing import Survey
from makegood.core.jobs import Job, Surveyed
from makegood.core.state import State
from makegood.core.text import clip, one_line
from makegood.ecosystems import registry
from makegood.runtime.survey_gaps import falls_short, gaps_in, guards_anything
from makegood.runtime.survey_linters import survey_linters

_HEADROOM = 3  # gates run in parallel, so each is slower than the survey was
_LOGGED_CHARACTERS = 8000
_SUBJECTS = 50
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
    tests = BaselineTests(services.checker, services.repo, state)
    setup, records, is_settled = _best_known(tests, state)
    contract, settings = tests.contract(setup), state.terms.settings.project
    assert contract.baseline
    gaps = [_TURNED_OFF] if tests.turned_off else list(gaps_in(records, tests.project.names))
    own_way = settings.test or settings.setup or settings.services
    if settings.surveyor and not (is_settled or own_way) and falls_short(records, tests.project.names):
        return Surveyed(survey=Survey(baseline=contract.baseline, suites=tuple(records), gaps=tuple(gaps)), short=True)

    usable = [_with_headroom(record, state) for record in records if not not_begun(record)]
    if not any(map(guards_anything, usable)):
        _stop_unguarded(services, job, records, [] if tests.turned_off or state.memory.checks else gaps)
    linters, linter_gaps = survey_linters(services, tests.project, contract) if settings.lint else ([], [])
    files, paths = services.repo.files(state.base), list(filter(registry.is_test, tests.project.names))
    folder = next((name for name, _ in Counter(map(posixpath.dirname, paths)).most_common(1)), None)
    samples = sorted((path for path in paths if posixpath.dirname(path) == folder), key=files.__getitem__)
    shallow = [path for path in files if path.count("/") < 2]
    found = Survey(
        baseline=contract.baseline.model_copy(update={"failing": tuple(name for r in usable for name in r.failing)}),
        suites=tuple(usable),
        conventions=tuple(path for name in _CONVENTIONS for path in shallow if re.fullmatch(name, path, re.I))[:8],
        test_folder=folder,
        sample_test=samples[len(samples) // 2] if samples else None,
        linters=tuple(linters),
        gaps=tuple(gaps),
        linter_gaps=tuple(linter_gaps),
        by_surveyor=is_settled,
        commit_style=style_of(services.repo.subjects(state.base, _SUBJECTS)),
    )
    return Surveyed(survey=found)


def _best_known(tests: BaselineTests, state: State) -> tuple[Setup, list[Record], bool]:
    """The set-up, the records that it gives, and whether a surveyor has had its say on it."""
    if state.proposal is not None:
        return state.proposal, tests.run(state.proposal), True
    if (known := state.memory.setup) is not None:
        records = tests.run(known)
        if passing(records) >= state.memory.passing / 2 and all(record.exit_code is not None for record in records):
            return known, records, True
    setup, records = Setup(), tests.run(Setup())
    for place, record in enumerate(records):
        may_help = record.exit_code is not None and (record.broken or record.failing)
        for command in registry.preparations_for(tests.project, record.check) if may_help else ():
            trial = setup.model_copy(update={"steps": (*setup.steps, (record.check.folder, command))})
            if not state.terms.settings.project.setup and _is_better(
                again := tests.run_suite(record.check, trial), record
            ):
                setup, records[place] = trial, again
                break
    return setup, records, False


def _is_better(new: Record, old: Record) -> bool:
    return passing([new]) > passing([old]) or (new.passed and not old.passed)


def _with_headroom(record: Record, state: State) -> Record:
    needed = math.ceil(record.seconds * _HEADROOM)
    return (
        record.model_copy(update={"check": record.check.but(seconds=needed)})
        if needed > state.bounds.check_seconds
        else record
    )


def _stop_unguarded(services: RunServices, job: Job, records: list[Record], gaps: list[str]) -> None:
    """Raises Halt if the project has tests. The stop is one sentence, and the details go to the log."""
    if broken := next(filter(not_begun, records), None):
        what, why = "The project's own tests cannot run", broken.reason
        printed = clip(services.ledger.text(broken.output).strip(), _LOGGED_CHARACTERS)
        details = [f"`{broken.check.typed}`: {broken.reason}", printed]
    elif gaps:
        what, why, details = "None of the project's own tests can guard the run", gaps[0], gaps
    else:
        return
    evidence = "\n\n".join(filter(None, (*details, _WHAT_HELPS)))
    services.transcript_of(job.id).write(ev.Absorbed(mechanism="tests_cannot_run", evidence=evidence))
    sentence = (
        f"{what} ({one_line(why, 160).rstrip('.')}); `makegood log` has their output, and the settings that help."
    )
    raise Halt("tests_cannot_run", sentence, f'{RESUME} --set project.test="…"')
