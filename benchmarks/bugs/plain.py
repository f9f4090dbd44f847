"""The rival: one agent with a shell, which writes an app and its tests from the brief."""

import threading
from types import SimpleNamespace

from pydantic import Field

from bugs.scoring import first_failure
from bugs.talking import converse
from makegood.agents.role import Arguments, Refusal, Tool
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE
from makegood.core.check_list import CheckList
from makegood.core.checks import CHECK_LIST, Check, Setup
from makegood.core.text import clip
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.ecosystems.registry import FILE_CONVENTIONS, open_sandbox
from makegood.git import Repo, deliver
from makegood.sandbox import Command

_SYSTEM = """\
You are a coding agent, working in an empty project folder. Build what the user asks for, completely and well, with a \
README and automated tests, and see that it works. The user cannot be asked anything more.

Commands have no network. Whatever requirements.txt or package.json declares is installed for each command. pytest is \
there, and Playwright with Chromium at $CHROMIUM_PATH. The app must serve its first page at / on the port in $PORT."""


class _Shell(Arguments):
    command: str


class _Finish(Arguments):
    start: str = Field(description="The command that starts the app on $PORT.")
    test: str = Field(description="The command that runs all its tests.")


def build(settings, work, request):
    """Leaves the app in work/app, with a list that lets `makegood check` run its tests. Returns the spend."""
    repo, stop = Repo.open(work / "repo.git", FILE_CONVENTIONS), threading.Event()
    sandbox, nothing = open_sandbox(settings.sandbox, work / "sandbox"), Files((), lambda name: None)
    dependencies = Dependencies(sandbox, settings.project, nothing, lambda: True, work / "versions", stop)

    def shell(context, arguments):
        environment = dependencies.environment(context.tree.path, Setup())
        done = environment.run(Command(["bash", "-c", arguments.command], context.tree.path, 300, merge_output=True))
        return f"{environment.problem}\n{clip(done.stdout, 10_000)}\n[{done.ended or f'exit {done.exit_code}'}]".strip()

    def finish(context, arguments):
        check = Check(kind="command", origin="builder", command=arguments.test)
        listed = CheckList(format=1, checks=(check,), start=arguments.start, web=True).text().encode()
        commit = repo.commit(repo.with_files(context.tree.snapshot(), {CHECK_LIST: listed}), None, "The app")
        with repo.work_tree(commit, work / "trial") as tree:
            if failure := first_failure(tree.path):
                raise Refusal(f"On a clean checkout, {failure.check} fails: {failure.reason}\n{failure.output}")
        return commit

    tools = [
        *(READ_FILE, WRITE_FILE, EDIT_FILE),
        Tool("shell", "Run a bash command. Every process ends with it.", _Shell, shell),
        Tool("finish", "Hand the project to the user.", _Finish, finish, ends=True),
    ]
    with repo.work_tree(repo.empty_commit(), work / "tree") as tree:
        context = SimpleNamespace(tree=tree, frozen=(), context_tokens=100_000)
        commit, spend = converse(settings, work, "agent/root/1", _SYSTEM, request, tools, context)
    deliver(repo, commit, work / "app")
    return spend
