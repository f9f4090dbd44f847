"""Tools that run things in the sandbox: a command, or the app in a browser."""

from pydantic import Field

from makegood.agents.context import JobContext
from makegood.agents.excerpts import share
from makegood.agents.role import Arguments, Refusal, Tool, ToolResult
from makegood.core import events as ev
from makegood.core.text import clip
from makegood.ecosystems import registry
from makegood.sandbox import Command

_SHOWN_CHARACTERS = 10_000
_LONGEST_COMMAND_BYTES = 100_000  # the kernel's limit on one argument is a little more


class _Shell(Arguments):
    command: str


class _Look(Arguments):
    path: str = Field(default="/", description="The page, such as /scores.")
    steps: list[str] = Field(
        default=[],
        description="Each one of: click SELECTOR, fill SELECTOR TEXT, select SELECTOR OPTION, check SELECTOR, "
        "uncheck SELECTOR, press KEY [TIMES], goto PATH, size WIDTH HEIGHT, wait MS, restart (the app), "
        "as NAME (the first names this user; another is a new user with cookies of their own). "
        "Quote a selector that has spaces.",
    )


def _shell(context: JobContext, arguments: _Shell) -> ToolResult:
    if "\0" in arguments.command or len(arguments.command.encode()) > _LONGEST_COMMAND_BYTES:
        raise Refusal("The command is too long, or holds a NUL. Write it to a file, and run that.")
    command = Command(
        argv=["bash", "-c", arguments.command],
        tree=context.tree.path,
        seconds=max(1, min(context.bounds.command_seconds, context.seconds_left)),
        frozen=context.frozen,
        env=registry.project_variables(context.tree.path) if context.state.policy.project_conventions else {},
        merge_output=True,
    )
    environment = context.services.checker.dependencies.environment(context.tree.path, context.state.setup)
    unready = environment.set_up(context.tree.path, context.bounds.check_seconds, context.services.stop, fresh=False)
    finished = environment.run(command, context.services.stop)
    printed = environment.without_paths(finished.stdout)
    lines = [f"[{problem}]" for problem in (environment.problem, unready) if problem]
    lines.append(clip(printed, min(_SHOWN_CHARACTERS, share(context, 0.15))).rstrip())
    if finished.exit_code is not None:
        lines.append(f"[exit {finished.exit_code}]")
    if finished.ended:
        lines.append(f"[{finished.ended}]")
        context.transcript.write(ev.Absorbed(mechanism="command_ended", evidence=finished.ended))
    if finished.wrote_too_much:
        context.undo()  # or the history would keep it all for ever
        lines.append("[Its changes to the project were undone.]")
    return ToolResult("\n".join(lines).lstrip("\n"), "ok" if finished.exit_code == 0 else "failed")


def _can_look(context: JobContext) -> bool:
    return bool(context.state.contract and context.state.contract.web and "browser" in context.services.sandbox.offers)


def _look(context: JobContext, arguments: _Look) -> str | ToolResult:
    assert context.contract.start
    look = context.services.checker.look(
        context.tree.path, context.contract.start, arguments.path, arguments.steps, context.state.setup
    )
    return (
        ToolResult(look.text, images=(context.services.ledger.keep(look.screenshot),)) if look.screenshot else look.text
    )


SHELL = Tool(
    "shell",
    "Run a bash command in the project's root. There is no network, terminal or input, and every process ends with the "
    "command. To try a server, start it and call it in one: `PORT=8000 <start> & sleep 1; <client>`. "
    f"Output past {_SHOWN_CHARACTERS:,} characters loses its middle; read_file shows more.",
    _Shell,
    _shell,
    writes=True,
)
LOOK = Tool(
    "look",
    "Start the app on a copy of your files as they are now, open it in a browser, and get a screenshot, "
    "its text and its console errors.",
    _Look,
    _look,
    offered=_can_look,
)
