"""Runs an existing project's own tests as they stand before any work, with a given set-up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from makegood.checks.checker import Checker
from makegood.checks.scripts import scripts_behind
from makegood.core.checks import Baseline, Check, Contract, Record, Setup, is_under
from makegood.core.state import State
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.git import Repo

_LONGEST_SECONDS = 3600


class BaselineTests:
    def __init__(self, checker: Checker, repo: Repo, state: State) -> None:
        self._checker = checker
        self._state = state
        apart = (*(path for check in state.memory.checks for path in check.frozen), *state.memory.set_apart)
        self._apart = tuple(dict.fromkeys(apart))
        own = (path for path in repo.files(state.base) if not (registry.is_test(path) and is_under(path, self._apart)))
        self.project = replace(Files.at(repo, state.base), names=dict.fromkeys(own))
        self._given = (state.terms.settings.project.test or "").strip()
        self.turned_off = self._given.casefold() == "none"

    def contract(self, setup: Setup) -> Contract:
        base = self._state.base
        baseline = Baseline(commit=base, set_apart=self._apart, setup=setup)
        return Contract(commit=base, skeleton=base, checks=(), baseline=baseline)

    def run(self, setup: Setup) -> list[Record]:
        """A record for each suite, except those that turn out to have no test."""
        records = (self.run_suite(check, setup) for check in self._suites(setup))
        return [r for r in records if not_begun(r) or r.check.runner == "command" or r.tests or r.failing or r.skipped]

    def run_suite(self, check: Check, setup: Setup) -> Record:
        patient = check.but(seconds=max(self._state.bounds.check_seconds, _LONGEST_SECONDS))
        record = self._checker.run(patient, self._state.base, self.contract(setup), retry=False)
        return record.model_copy(update={"check": check})

    def _suites(self, setup: Setup) -> Iterator[Check]:
        found = [] if self._given else list(registry.detect_suites(self.project))
        if (command := self._given or setup.test) and not self.turned_off:
            found.append((registry.TEST_RUNNERS["command"], command, ""))
        for runner, command, folder in found:
            scripts = scripts_behind(command, self.project.within(folder).read) if runner.runs_scripts else ()
            frozen = tuple(f"{folder}/{script}".lstrip("/") for script in scripts)
            yield Check(
                kind="suite",
                origin="project",
                runner=runner.name,
                command=command,
                frozen=frozen,
                native=True,
                folder=folder,
            )


def not_begun(record: Record) -> bool:
    return record.broken or record.exit_code is None


def passing(records: Sequence[Record]) -> int:
    return sum(len(record.named_tests) for record in records if not not_begun(record))
