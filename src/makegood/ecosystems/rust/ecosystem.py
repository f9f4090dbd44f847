"""The conventions of Rust projects."""

import re
from collections.abc import Iterator, Sequence

from makegood.ecosystems.deployment import Deployment
from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.linter import Linter, automation_of, has_file
from makegood.ecosystems.merging import both_additions
from makegood.ecosystems.readme_commands import ReadmeCommands
from makegood.ecosystems.rust.crates import workspaces_of
from makegood.git.conventions import MergeLines
from makegood.sandbox.needs import Language


def _linters(project: Files) -> Iterator[Linter]:
    if "Cargo.toml" not in project.names:
        return
    automation = automation_of(project)
    if has_file(project, r"\.?rustfmt\.toml") or re.search(r"cargo\b.* fmt|rustfmt", automation):
        yield Linter("cargo fmt --all -- --check --files-with-diff")
    if has_file(project, r"\.?clippy\.toml") or "clippy" in automation:
        yield Linter("cargo clippy --quiet --message-format short -- -D warnings", (101,), checks_types=True)


def _merge(path: str, sides: Sequence[bytes], merge_lines: MergeLines) -> bytes | None:
    crate = rb"([\w-]+) = (\"[^\"]*\"|\{.*\})\s*"
    return both_additions(merge_lines(sides), crate) if path.rpartition("/")[2] == "Cargo.toml" else None


# GitHub's runners come with Rust.
_DEPLOYMENT = Deployment(
    image="rust:1", starts=r"\bcargo\b", variable=r'env::var\("(?P<name>\w+)"', install=("cargo build",)
)

ECOSYSTEM = Ecosystem(
    language=Language(
        "cargo",
        probe="cargo --version",
        aliases="rust|rustc",
        programs=("cargo", "rustc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver"),
        proxy="rustup",
        env={"CARGO_NET_OFFLINE": "true"},
        system_packages=("cargo", "cargo", "rust", "cargo", "cargo"),
        on_macos="rust",
    ),
    manifests=r"(^|/)Cargo\.(toml|lock)$",
    locks=r"(^|/)Cargo\.lock$",
    load_error=r"error: could not compile ",
    readme=ReadmeCommands(test=r"cargo test\b", prepare=r"rustup |cargo (fetch|install)\b"),
    resolve_conflict=_merge,
    test_folders=workspaces_of,
    described_by=r"Cargo\.toml",
    formatted_by=r"\.?rustfmt\.toml",
    linters=_linters,
    deployment=lambda project: _DEPLOYMENT if "Cargo.toml" in project.names else None,
)
