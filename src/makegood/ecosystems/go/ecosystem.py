"""The conventions of Go projects."""

import re
from collections.abc import Iterator, Sequence

from makegood.ecosystems.deployment import Deployment
from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.go.build_cache import with_build_cache
from makegood.ecosystems.go.modules import modules_of
from makegood.ecosystems.linter import Linter, automation_of, has_file
from makegood.ecosystems.merging import both_additions
from makegood.ecosystems.readme_commands import ReadmeCommands
from makegood.git.conventions import MergeLines
from makegood.sandbox.needs import Language


def _linters(project: Files) -> Iterator[Linter]:
    if "go.mod" not in project.names:
        return
    yield Linter("! gofmt -l . 2>&1 | grep .")  # it exits with 0 whatever it lists
    if has_file(project, r"\.golangci\.\w+") or re.search(r"go vet|golangci", automation_of(project)):
        yield Linter("go vet ./...", checks_types=True)


def _merge(path: str, sides: Sequence[bytes], merge_lines: MergeLines) -> bytes | None:
    if path.rpartition("/")[2] == "go.sum":
        return b"".join(sorted({line for side in sides[::2] for line in side.splitlines(keepends=True)}))
    required = rb"\s*(?:require )?(\S+) v\S+( // indirect)?\s*"
    return both_additions(merge_lines(sides), required) if path.rpartition("/")[2] == "go.mod" else None


_DEPLOYMENT = Deployment(
    image="golang:1",
    starts=r"\bgo (run|build)\b",
    variable=r'(?:Getenv|LookupEnv)\("(?P<name>\w+)"',
    action="actions/setup-go@v6",
    action_inputs={"go-version": "stable"},
    install=("go build ./...",),
)

ECOSYSTEM = Ecosystem(
    language=Language(
        "go",
        probe="go version",
        aliases="golang",
        programs=("go", "gofmt"),
        folders=("pkg", "src", "go.env", "VERSION"),
        env={"GOPROXY": "off", "GOTOOLCHAIN": "local"},
        system_packages=("golang-go", "golang", "go", "go", "go"),
        on_macos="go",
    ),
    tests=r"_test\.go$",
    manifests=r"(^|/)go\.(mod|sum)$",
    locks=r"(^|/)go\.sum$",
    load_error=r"\.go:\d+:\d+: ",
    readme=ReadmeCommands(test=r"go test\b", prepare=r"go (mod (download|tidy)|get|install)\b"),
    resolve_conflict=_merge,
    test_folders=modules_of,
    described_by=r"go\.mod",
    linters=_linters,
    deployment=lambda project: _DEPLOYMENT if "go.mod" in project.names else None,
    additions=with_build_cache,
)
