"""The environment of every command on one checkout: its packages, and the operator's `project` settings."""

import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from makegood.core.settings import ProjectSettings
from makegood.core.text import clip
from makegood.execution.cache import digest
from makegood.execution.inside import services
from makegood.sandbox import Command, Finished, Sandbox

_INSIDE = Path(__file__).resolve().with_name("inside")
_SERVICE_SECONDS = 60
# The marker is in __pycache__, which snapshots leave out, so a restored tree loses it along with what the setup made.
_ONCE = '[ -e "__pycache__/$2" ] || { sh -c "$1" && mkdir -p __pycache__ && : > "__pycache__/$2"; }'


@dataclass(frozen=True)
class Additions:
    """What one ecosystem or package manager adds to an environment. Most fields are those of `Environment`."""

    path_before: tuple[Path, ...] = ()  # on PATH before the sandbox's own programs
    path_after: tuple[Path, ...] = ()  # after those, but before the system's
    env: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[Path, ...] = ()
    interpreter: str = ""
    libraries: tuple[Path, ...] = ()
    wrapper: tuple[str, ...] = ()
    shown_as: Mapping[Path, str] = field(default_factory=dict)
    copies: Mapping[str, Path] = field(default_factory=dict)  # folders to copy, by their paths in the package's folder


@dataclass(frozen=True)
class Environment:
    sandbox: Sandbox
    settings: ProjectSettings = field(default_factory=ProjectSettings)
    env: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[Path, ...] = ()
    interpreter: str = ""  # for makegood's scripts, where the project's packages need one of their own
    libraries: tuple[Path, ...] = ()  # what those scripts may import
    wrapper: tuple[str, ...] = ()  # the start of every command line
    shown_as: Mapping[Path, str] = field(default_factory=dict)  # short names for the cache's folders
    problem: str = ""  # why the declared packages are not installed; its first line makes sense alone
    notes: tuple[str, ...] = ()  # a sentence for each way in which the packages differ from those at home

    @property
    def python(self) -> str:
        return self.interpreter or self.sandbox.python

    @classmethod
    def of(cls, sandbox: Sandbox, settings: ProjectSettings, parts: Sequence[Additions]) -> "Environment":
        before, after = [path for p in parts for path in p.path_before], [path for p in parts for path in p.path_after]
        own, _, system = sandbox.path.partition(os.pathsep)
        path = os.pathsep.join(str(part) for part in (settings.env.get("PATH"), *before, own, *after, system) if part)
        # Where two parts set one variable, the first is the one nearer to the command's folder.
        variables = {name: value for part in reversed(parts) for name, value in part.env.items()}
        return cls(
            sandbox,
            settings,
            env={**settings.env, "PATH": path} | variables,
            readable=tuple(path for part in parts for path in part.readable),
            interpreter=next((part.interpreter for part in parts if part.interpreter), ""),
            libraries=next((part.libraries for part in parts if part.libraries), ()),
            wrapper=tuple(word for part in parts for word in part.wrapper),
            shown_as={folder: name for part in parts for folder, name in part.shown_as.items()},
        )

    def set_up(
        self,
        tree: Path,
        seconds: float,
        stop: threading.Event | None,
        *,
        fresh: bool = True,
        frozen: Sequence[str] = (),
    ) -> str:
        """Runs project.setup, and says why if it failed. In a tree that is not fresh, it runs once."""
        if not (setup := self.settings.setup):
            return ""
        once = ["sh", "-c", _ONCE, "sh", setup, f"setup-{digest(setup, dict(self.env))}"]
        command = Command(["sh", "-c", setup] if fresh else once, tree, seconds, frozen=frozen, merge_output=True)
        finished = self.sandbox.run(self._with_environment(command), stop)
        if finished.exit_code == 0:
            return ""
        how = f"was ended. {finished.ended}" if finished.ended else f"exited with {finished.exit_code}."
        return f"The command of project.setup {how}\n{clip(finished.stdout, 4000)}".strip()

    def run(self, command: Command, stop: threading.Event | None = None) -> Finished:
        if not self.settings.services:
            return self.sandbox.run(self._with_environment(command), stop)
        seconds = min(_SERVICE_SECONDS, command.seconds / 2)
        starter = [self.sandbox.python, "-I", str(_INSIDE / "services.py"), str(seconds)]
        argv = [*starter, json.dumps(self.settings.services), *command.argv]
        finished = self.sandbox.run(
            self._with_environment(replace(command, argv=argv, readable=(*command.readable, _INSIDE))), stop
        )
        last = (finished.stdout + finished.stderr).rstrip().rpartition("\n")[2]
        failed = finished.exit_code == services.FAILED and last.startswith(services.MARK)
        return replace(finished, ended=last) if failed else finished

    def without_paths(self, text: str) -> str:
        """Replaces the cache's paths with short names, since they are long and differ between machines."""
        for folder, name in self.shown_as.items():
            text = text.replace(folder.as_uri(), name).replace(str(folder), name)
        return text

    def _with_environment(self, command: Command) -> Command:
        argv = [*self.wrapper, *command.argv]
        return replace(
            command, argv=argv, env={**self.env, **command.env}, readable=(*self.readable, *command.readable)
        )
