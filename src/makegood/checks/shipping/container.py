"""A server's Dockerfile and the example of its variables, and the check that runs the Dockerfile's commands."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from makegood.checks.apps import watch_start
from makegood.checks.readme_text import Instructions
from makegood.checks.stored_data import DATA_DIR
from makegood.core.checks import Check
from makegood.core.text import one_line
from makegood.ecosystems import registry
from makegood.ecosystems.deployment import Deployment
from makegood.ecosystems.files import Files
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace

DOCKERFILE = "Dockerfile"
_PORT = 8000
# A server that answers here does not listen on 127.0.0.1 alone. 0.0.0.0 could expose it beyond this machine.
_OTHER_ADDRESS = "127.0.0.2"
_READS_VARIABLES = ("environ", "getenv", "process.env", "Getenv", "LookupEnv", "env::var")
_OF_THE_SYSTEM = {"HOME", "PATH", "PWD", "CI", "TMPDIR", "USER", "CHROMIUM_PATH"}
_SECRET = re.compile("KEY|SECRET|TOKEN|PASSW")
_NOT_COPIED = (
    ".git",
    ".makegood",
    ".github",
    ".env",
    "acceptance",
    "data",
    "**/node_modules",
    "**/.venv",
    "**/__pycache__",
)
_MEANINGS = {
    "PORT": "The port that it listens on.",
    "HOST": "The address that it listens on. In a container: 0.0.0.0.",
    DATA_DIR: "The folder for all that it saves. Keep it on a disk that lasts, and back it up.",
}


@dataclass(frozen=True)
class Container:
    files: dict[str, str]
    check: Check
    keeps_data: bool  # on a volume


def container_of(
    project: Files, deployments: Sequence[Deployment], readme: Instructions, start: str
) -> Container | None:
    """None if no language's image is known to fit."""
    own = next((each for each in deployments if re.search(each.starts, start)), deployments[0] if deployments else None)
    if not own:
        return None
    used = [own, *(each for each in deployments if each is not own and each.can_join and each.install)]
    variables = _variables(project, used, start)
    build = " && ".join(readme.set_up)
    lasting = [command for command in readme.set_up if command.startswith("export ")]
    run = " && ".join([*lasting, start])
    # Where the project says that it obeys HOST, it is held to that.
    check = Check(
        kind="container",
        origin="system",
        command=f"({build}) && {run}" if build else run,
        web=True,
        only=("HOST",) * ("HOST" in variables or "HOST" in project.text("README.md") + project.text("ARCHITECTURE.md")),
    )
    files = {
        DOCKERFILE: _dockerfile(used, build, run, keeps_data=DATA_DIR in variables),
        ".dockerignore": "".join(f"{line}\n" for line in (*_NOT_COPIED, *_ignored(project))),
        ".env.example": "".join(_example(name, default) for name, default in variables.items()),
    }
    return Container(files, check, DATA_DIR in variables)


def _dockerfile(used: Sequence[Deployment], build: str, run: str, *, keeps_data: bool) -> str:
    own, *others = used
    commands = [*(command for each in used for command in each.install), *filter(None, [build])]
    if not re.search(r"[;&|(\n]|^cd ", run):  # so that the server itself gets the signal to stop
        run = f"exec env {run}" if re.match(r"\w+=", run) else f"exec {run}"
    path = "".join(f"/app/{each.programs}:" for each in used if each.programs)
    lines = [
        f"# docker build -t app . && docker run -p {_PORT}:{_PORT}{' -v app-data:/data' * keeps_data} app",
        f"FROM {own.image}",
        *(f"COPY --from={each.image} /usr/local /usr/local" for each in others),
        "WORKDIR /app",
        "COPY . .",
        f"ENV HOST=0.0.0.0 PORT={_PORT}" + f" {DATA_DIR}=/data" * keeps_data + (f" PATH={path}$PATH" if path else ""),
        # In this form no character of a command means anything to Docker.
        *(f"RUN {json.dumps(['sh', '-c', command])}" for command in commands),
        "RUN useradd --create-home app && "
        + ("mkdir -p /data && chown -R app /app /data" if keeps_data else "chown -R app /app"),
        "USER app",
        *["VOLUME /data"] * keeps_data,
        f"EXPOSE {_PORT}",
        f"CMD {json.dumps(['sh', '-c', run])}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _variables(project: Files, used: Sequence[Deployment], start: str) -> dict[str, str]:
    """Those that the server reads, each with its default where the code shows one."""
    sources = (path for path in project.mentioning(_READS_VARIABLES) if not registry.serves_tests(path))
    texts = [project.text(path) for path in sorted(sources) if not path.endswith(".md")]
    found = dict(re.findall(r"\$\{?([A-Z_][A-Z0-9_]*)(?::?-([^}]*))?", start)) | {"PORT": str(_PORT)}
    for read in (read for each in used for text in texts for read in re.finditer(each.variable, text)):
        found[read["name"]] = found.get(read["name"]) or (read.groupdict().get("default") or "").strip("\"'")
    return {name: default for name, default in found.items() if name not in _OF_THE_SYSTEM}


def _example(name: str, default: str) -> str:
    meaning = f"# {_MEANINGS[name]}\n" if name in _MEANINGS else ""
    return f"{meaning}{name}={'' if _SECRET.search(name) else one_line(default)}\n"


def _ignored(project: Files) -> list[str]:
    """git looks for a bare name in every folder, and Docker only in the root."""
    lines = (line.strip() for line in project.text(".gitignore").splitlines())
    patterns = (line.rstrip("/") for line in lines if line and not line.startswith(("#", "!")))
    return [each.lstrip("/") if "/" in each else f"**/{each}" for each in patterns]


def run_container(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    """makegood's own install stands for the Dockerfile's, since the sandbox has no network."""
    (data := workspace.reports / "data").mkdir()
    is_linux = sys.platform == "linux"  # elsewhere, loopback has one address
    workspace.env |= {"HOST": _OTHER_ADDRESS if is_linux else "127.0.0.1", DATA_DIR: str(data)}
    result = watch_start(workspace, check_run.check.command or "", web=True, first_address=_OTHER_ADDRESS)
    if result.reason:
        return replace(result, reason=f"With the Dockerfile's commands and variables, the app fails. {result.reason}")
    if not is_linux or f"on {_OTHER_ADDRESS}" in result.output:
        return result
    fault = "It listens on 127.0.0.1 whatever HOST is, so nothing outside its container can reach it."
    return (
        result.failed(fault)
        if check_run.check.only
        else replace(result, notes=(f"That the Dockerfile works. {fault}",))
    )
