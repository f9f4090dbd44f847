"""The conventions of Rust projects."""

from makegood.ecosystems.ecosystem import Ecosystem
from makegood.sandbox.needs import Language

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
    described_by=r"Cargo\.toml",
    formatted_by=r"\.?rustfmt\.toml",
)
