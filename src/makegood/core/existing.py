"""What a run starts from when the project is there already: its repository, its tests, and its earlier runs."""

from pydantic import Field

from makegood.core.attachments import Attachment
from makegood.core.charter import Criterion, Question
from makegood.core.checks import Baseline, Check, Record, Setup
from makegood.core.commit_style import CommitStyle
from makegood.core.findings import Finding
from makegood.core.value import Value


class GitRules(Value):
    """What the operator's git obeys, beside the files that are committed."""

    exclude: str = ""  # core.excludesFile, then info/exclude
    attributes: str = ""  # info/attributes
    user_attributes: str = ""  # core.attributesFile, which has the lowest precedence
    config: dict[str, str] = Field(default_factory=dict)  # the few `core` settings that say how files are read


class Tag(Value):
    name: str
    commit: str
    annotated: bool


class BaseProject(Value):
    """The operator's repository, as the run found it. The run's base is its HEAD."""

    branch: str | None = None  # None: HEAD was detached
    uncommitted: int = 0  # changed files, which the base leaves out
    ours: bool = False  # makegood started this project
    rules: GitRules = Field(default_factory=GitRules)
    tags: tuple[Tag, ...] = ()
    included: str | None = None  # a commit with its checkout's submodule and Git LFS files


class ProjectLinter(Value):
    check: Check
    seconds: float  # on the base
    checks_types: bool = False
    leftovers: tuple[str, ...] = ()


class Survey(Value):
    baseline: Baseline
    suites: tuple[Record, ...] = ()  # the project's own tests, as they ran on the base
    conventions: tuple[str, ...] = ()  # files that say how work is done here
    test_folder: str | None = None
    sample_test: str | None = None
    linters: tuple[ProjectLinter, ...] = ()  # those that ran on the base
    gaps: tuple[str, ...] = ()  # a sentence for each reason why some of the project's tests guard nothing
    linter_gaps: tuple[str, ...] = ()  # and for each linter that cannot be used
    by_surveyor: bool = False  # the baseline's set-up is the best that a surveyor found, in this run or an earlier one
    commit_style: CommitStyle = "sentence"

    @property
    def leftovers(self) -> tuple[str, ...]:
        """What the set-up, the tests and the linters write, and is therefore not part of anyone's work."""
        of_suites = (path for suite in self.suites for path in suite.leftovers)
        return (*of_suites, *(path for linter in self.linters for path in linter.leftovers))

    @property
    def checks(self) -> list[Check]:
        return [record.check for record in self.suites]


class Memory(Value):
    """What a run inherits from earlier runs. It is stored with the run, so the fold reads no other run's events."""

    criteria: tuple[Criterion, ...] = ()  # earlier criteria that still apply, each now a guard
    checks: tuple[Check, ...] = ()
    commit: str | None = None  # where the files of those checks were last seen
    start: str | None = None
    web: bool = False
    ids: tuple[str, ...] = ()  # the id of every criterion and finding that the project ever had
    defects: tuple[Finding, ...] = ()  # the known defects of the delivered work
    unproved: tuple[str, ...] = ()  # ids of its checks that have never failed in a test
    set_apart: tuple[str, ...] = ()  # the files of retired checks
    done: str | None = None  # the operator's answer to "How will we know that it is done?"
    answers: tuple[tuple[str, str], ...] = ()  # (question or subject, the operator's words)
    decisions: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    setup: Setup | None = None  # the last that a surveyor had its say on
    passing: int = 0  # the tests that passed with it
    attachments: tuple[Attachment, ...] = ()

    def answer_to(self, question: Question) -> str | None:
        return self.done if question.topic == "done" and self.done else dict(self.answers).get(question.text)
