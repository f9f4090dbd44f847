import hashlib
import threading
from textwrap import dedent

import pytest

from makegood.checks import Checker
from makegood.core.checks import Check, Contract
from makegood.core.settings import ProjectSettings, SandboxSettings
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.ecosystems.registry import FILE_CONVENTIONS, needs_of, open_sandbox
from makegood.git import Repo


class Project:
    """A real repository and sandbox, with files given as text."""

    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        self.folder = folder
        self.repo = Repo.open(folder / "repo", FILE_CONVENTIONS)
        self.blobs = {}
        self.stop = threading.Event()
        self.checker = self.new_checker(60)

    def new_checker(self, seconds):
        nothing = Files((), lambda name: None)
        dependencies = Dependencies(
            self.sandbox, ProjectSettings(), nothing, lambda: False, self.folder / "run", self.stop
        )
        return Checker(self.repo, dependencies, self.folder / "scratch é", self.keep, seconds, self.stop)

    def keep(self, blob):
        digest = hashlib.sha256(blob).hexdigest()
        self.blobs[digest] = blob
        return digest

    def output(self, record):
        return self.blobs[record.output].decode() if record.output else ""

    def commit(self, files, base=None):
        encoded = {path: dedent(text).encode() if isinstance(text, str) else text for path, text in files.items()}
        return self.repo.with_files(base or self.repo.empty_commit(), encoded)

    def contract(self, files, start=None, **fields):
        skeleton = self.commit(files)
        check = Check(**{"origin": "architect", "frozen": ("acceptance/",)} | fields)
        return Contract(commit=skeleton, skeleton=skeleton, checks=(check,), start=start)

    def run(self, files, work=None, expected=(), start=None, **fields):
        """Run one check on a skeleton of `files`, after a builder wrote `work`."""
        contract = self.contract(files, start, **fields)
        [check] = contract.checks
        if lacking := set(needs_of(check)) - self.sandbox.offers:
            pytest.skip(f"this sandbox has no {' or '.join(sorted(lacking))}")
        commit = self.commit(work, contract.skeleton) if work else contract.skeleton
        record = self.checker.run(check, commit, contract, expected=expected, retry=False)
        shown = "\n".join([record.command, record.reason, self.output(record), *record.tests])
        for private in (
            str(self.folder),
            "site-packages",
            "/inside/",
            "/lib/python",
            "node:internal",
            "INTERNALERROR",
        ):
            assert private not in shown
        assert record.passed != bool(record.reason)
        return record


@pytest.fixture(scope="session")
def sandbox_without_browser(tmp_path_factory):
    return open_sandbox(SandboxSettings(browser="off"), tmp_path_factory.mktemp("sandbox"))


@pytest.fixture(scope="session")
def sandbox_with_browser(tmp_path_factory):
    sandbox = open_sandbox(SandboxSettings(), tmp_path_factory.mktemp("sandbox"))
    if "browser" not in sandbox.offers:
        pytest.skip("this sandbox has no browser: it needs Chromium and Playwright")
    return sandbox


@pytest.fixture
def project(sandbox_without_browser, tmp_path):
    return Project(sandbox_without_browser, tmp_path)


@pytest.fixture
def web_project(sandbox_with_browser, tmp_path):
    return Project(sandbox_with_browser, tmp_path)
