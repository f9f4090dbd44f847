"""The conventions of Go projects."""

import re
from collections.abc import Iterator

from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.go.build_cache import with_build_cache
from makegood.ecosystems.linter import Linter, automation_of, has_file
from makegood.sandbox.needs import Language


def _linters(project: Files) -> Iterator[Linter]:
    if "go.mod" not in project.names:
        return
    yield Linter("! gofmt -l . 2>&1 | grep .")  # it exits with 0 whatever it lists
    if has_file(project, r"\.golangci\.\w+") or re.search(r"go vet|golangci", automation_of(project)):
        yield Linter("go vet ./...", checks_types=True)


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
    described_by=r"go\.mod",
    linters=_linters,
    additions=with_build_cache,
)
