"""The conventions of Go projects."""

from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.go.build_cache import with_build_cache
from makegood.sandbox.needs import Language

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
    additions=with_build_cache,
)
