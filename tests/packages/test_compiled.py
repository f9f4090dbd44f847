import shutil

import pytest

from makegood.core.errors import Halt
from makegood.ecosystems.declared import Unavailable
from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="Cargo is not installed")

GO = {
    "go.mod": "module app\n\ngo 1.19\n",
    "main.go": 'package main\n\nimport "lib.invalid/words"\n\nfunc main() { println(words.Word) }\n',
}
PACKAGE = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
RUST = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
    "crates/app/Cargo.toml": PACKAGE,
    "crates/app/src/main.rs": 'fn main() { println!("{} {}", words::WORD, words::SEEN) }',
}
BUILD = """fn main() {
    let seen = if std::net::TcpStream::connect("127.0.0.1:%d").is_ok() { "online" } else { "offline" };
    println!("cargo:rustc-env=SEEN={seen}");
}"""


@needs_go
@pytest.mark.slow
def test_a_go_module_is_added_and_later_installed_at_its_version(checkout, registry):
    registry.go("lib.invalid/words", "v1.0.0", {"words.go": 'package words\n\nconst Word = "first"\n'})
    project = checkout(GO)
    assert project.add(go=["lib.invalid/words"]) == "lib.invalid/words@v1.0.0 is installed, and declared in go.mod."
    assert "indirect" not in project.read("go.mod")
    registry.go("lib.invalid/words", "v1.1.0", {"words.go": 'package words\n\nconst Word = "second"\n'})
    base = {f"server/{name}": text for name, text in project.files.items()}
    assert checkout(base, base=base, run="later", allowed=False).sh("cd server && go run .") == "first"

    by_hand = checkout(GO | {"go.mod": GO["go.mod"] + "require lib.invalid/words v1.1.0\n"}, base=GO, run="by hand")
    by_hand.write({"go.sum": by_hand.updated_locks["go.sum"].decode()})
    assert by_hand.sh("go run .") == "second"


@needs_cargo
@pytest.mark.slow
def test_a_crate_is_added_locked_and_built_with_no_network(checkout, registry):
    code = 'pub const WORD: &str = "%s";\npub const SEEN: &str = env!("SEEN");\n'
    registry.crate("words", "1.0.0", {"src/lib.rs": code % "first", "build.rs": BUILD % registry.port})
    project = checkout(RUST)
    assert "declared in crates/app/Cargo.toml" in project.add(cargo=["words"], folder="crates/app")
    assert str(registry.port) not in project.read("Cargo.lock")
    registry.crate("words", "1.1.0", {"src/lib.rs": code % "second", "build.rs": BUILD % registry.port})
    later = checkout(project.files, base=project.files, run="later", allowed=False)
    assert later.sh("cargo run --quiet --locked") == "first offline"


@pytest.mark.parametrize(
    ("files", "asked"),
    [
        pytest.param(GO, {"go": ["lib.invalid/absent"]}, marks=needs_go),
        pytest.param({"Cargo.toml": PACKAGE}, {"cargo": ["absent"]}, marks=needs_cargo),
    ],
)
def test_a_missing_package_is_a_message_and_a_silent_registry_a_stop(checkout, registry, files, asked):
    registry.crate("other", "1.0.0", {})
    project = checkout(files)
    with pytest.raises(Unavailable, match="The registry has no such") as failure:
        project.add(**asked)
    assert "127.0.0.1" not in str(failure.value)
    assert project.files == files
    registry.down = True
    with pytest.raises(Halt) as stop:
        project.add(**asked)
    assert stop.value.mechanism == "registry_unreachable"


@needs_cargo
def test_a_crate_from_a_repository_is_not_fetched(checkout, registry):
    files = {"Cargo.toml": f'{PACKAGE}[dependencies]\nfar = {{ git = "http://127.0.0.1:{registry.port}/far" }}\n'}
    assert "not a plain name" in checkout(files, base=files).environment.problem
    assert registry.requests == []


@pytest.mark.parametrize(
    ("name", "base", "line"),
    [
        ("go.mod", "module app\n\nrequire (\n%s)\n", "\tlib.invalid/%s v1.0.0\n"),
        ("go.sum", "%s", "lib.invalid/%s v1.0.0 h1:x\n"),
        ("sub/Cargo.toml", "[dependencies]\n%s", '%s = "1"\n'),
    ],
)
def test_two_additions_merge(tmp_path, name, base, line):
    repo = Repo.open(tmp_path, FILE_CONVENTIONS)
    start = repo.with_files(repo.empty_commit(), {name: (base % "").encode()})
    merged = repo.merge(start, *(repo.with_files(start, {name: (base % (line % each)).encode()}) for each in "ab"))
    assert (merged.conflicts, repo.read(merged.commit, name).decode()) == ((), base % (line % "a" + line % "b"))
