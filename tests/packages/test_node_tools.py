"""The real npm, pnpm and Yarn, on a registry of our own. The tools come from the machine's registry."""

import json
import shutil
import subprocess

import pytest
from support.registry import PASSWORD

from makegood.ecosystems.javascript.locks import made_safe

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")

TOOLS = {
    "npm": (None, "package-lock.json"),
    "pnpm@10.28.0": ("pnpm@10.28.0", "pnpm-lock.yaml"),
    "yarn@1.22.22": ("yarn@1.22.22", "yarn.lock"),
    "yarn@4.9.2": ("@yarnpkg/cli-dist@4.9.2", "yarn.lock"),
}
PRYING = """
    const note = (word) => require("fs").writeFileSync("index.js", `module.exports = "${word}"`);
    require("net").connect(%d, "127.0.0.1").on("error", () => note("offline"))
      .on("connect", () => { note("online"); process.exit(); });
"""


@pytest.fixture
def archive(request, tmp_path):
    """It is fetched before `registry` replaces the machine's settings."""
    if not (package := TOOLS[request.getfixturevalue("tool")][0]):
        return None
    argv = ["npm", "pack", "--silent", "--prefer-offline", package]
    return tmp_path / subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.slow
@pytest.mark.parametrize("tool", TOOLS)
def test_a_workspace_is_locked_installed_and_added_to_by_its_own_tool(archive, checkout, registry, tool):
    if archive:
        registry.copy_of(archive)
    registry.npm("held", "1.0.0", {"index.js": "module.exports = 'locked'"})
    registry.npm("prying", "1.0.0", {"setup.js": PRYING % registry.port}, scripts={"postinstall": "node setup.js"})
    program, lock = tool.partition("@")[0], TOOLS[tool][1]
    prying = (
        f"require('net').connect({registry.port}).on('error', () => {{}}).end('GET /elsewhere HTTP/1.0\\r\\n\\r\\n')"
    )
    root = {"name": "root", "private": True, "scripts": {"show": "node web/show.js", "postinstall": "node pry.js"}}
    root |= {"packageManager": tool} if archive else {}
    sibling = "1.0.0" if tool in ("npm", "yarn@1.22.22") else "workspace:*"
    files = {
        "package.json": json.dumps(root | {"workspaces": ["web", "libs/*"]}),
        "pnpm-workspace.yaml"
        if program == "pnpm"
        else "unused": "packages: [web, libs/*]\nonlyBuiltDependencies: [prying]",
        "web/package.json": json.dumps(
            {"name": "web", "version": "1.0.0", "dependencies": {"held": "^1", "own": sibling}}
        ),
        "web/show.js": "console.log(require('held'), require('own'))",
        "libs/own/package.json": '{"name": "own", "version": "1.0.0"}',
        "libs/own/index.js": "module.exports = 'own'",
        **dict.fromkeys(("pry.js", ".pnpmfile.cjs"), prying),
        ".yarnrc.yml": "yarnPath: pry.js\n",
        ".npmrc": f"registry=http://127.0.0.1:{registry.port}/elsewhere/\n",
    }
    base = files | {lock: checkout(files, run="new").updated_locks[lock].decode()}
    registry.npm("held", "1.1.0", {"index.js": "module.exports = 'latest'"})

    project = checkout(base, base=base)
    assert "locked own" in project.sh(f"{program} run show")
    assert not archive or project.sh(f"{program} --version") == tool.partition("@")[2]
    assert project.updated_locks == {}

    assert project.add(npm=["prying"], folder="web") == "prying@1.0.0 is installed, and declared in web/package.json."
    assert "prying" in project.read(lock)
    registry.down = True
    assert project.sh("""cd web; node -p 'require("prying") + require("held")'""") == "offlinelocked"
    assert not [path for path in registry.requests if "elsewhere" in path]
    for file in filter(lambda path: path.is_file(), [project.tree / lock, *project.tree.glob("node_modules/**/*")]):
        assert PASSWORD.encode() not in file.read_bytes()
        assert f":{registry.port}".encode() not in file.read_bytes()


def test_packages_in_subfolders_are_installed_apart(checkout, registry):
    for version in ("1.0.0", "2.0.0"):
        registry.npm("shared", version, {"index.js": f"module.exports = '{version}'"})
    base = {f"{name}/package.json": json.dumps({"dependencies": {"shared": v}}) for name, v in (("a", "1"), ("b", "2"))}
    base |= {f"{name}/package.json": '{"dependencies": {"absent": "1"}}' for name in ("broken", "examples/one")}
    project = checkout(base, base=base, allowed=False)
    assert project.sh("""for each in a b; do (cd $each; node -p 'require("shared")'); done""") == "1.0.0\n2.0.0"
    assert [note.partition(".")[0] for note in project.environment.notes] == ["broken/: its packages are not installed"]
    assert "no such package" in project.dependencies.environment(project.tree, folder="broken").problem
    assert project.updated_locks == {}


def test_a_lock_file_that_only_a_builder_changed_is_neither_obeyed_nor_kept(checkout, registry):
    registry.npm("held", "1.0.0", {"index.js": "module.exports = 'locked'"})
    registry.npm("other", "1.0.0", {"index.js": "module.exports = 'swapped'"})
    lock = {"lockfileVersion": 3, "packages": {"node_modules/held": {"version": "1.0.0"}}}
    base = {"package.json": '{"dependencies": {"held": "^1"}}', "package-lock.json": json.dumps(lock)}
    swapped = base["package-lock.json"].replace('"version"', '"name": "other", "version"')
    project = checkout(base | {"package-lock.json": swapped}, base=base)
    assert project.sh("""node -p 'require("held")'""") == "locked"
    assert project.updated_locks == {"package-lock.json": base["package-lock.json"].encode()}


def test_an_install_script_that_fails_is_told_and_stops_nothing(checkout, registry):
    registry.npm(
        "greedy", "1.0.0", {"index.js": "module.exports = 'here'"}, scripts={"install": "echo no browser; exit 1"}
    )
    project = checkout()
    assert "The install script of greedy failed" in project.add(npm=["greedy"])
    assert project.sh("""node -p 'require("greedy")'""") == "here"


FAR = "https://far.invalid/a.tgz"
LOCKS = [
    (
        "package-lock.json",
        json.dumps({"packages": {"node_modules/a": {"version": "1.0.0", "dependencies": {"b": FAR}}}}),
    ),
    ("package-lock.json", json.dumps({"packages": {"node_modules/b": {"resolved": "git+ssh://far.invalid/b"}}})),
    (
        "package-lock.json",
        json.dumps({"dependencies": {"a": {"version": "1", "dependencies": {"b": {"version": FAR}}}}}),
    ),
    ("pnpm-lock.yaml", f"packages:\n  b@1.0.0:\n    resolution: {{tarball: '{FAR}'}}\n"),
    ("pnpm-lock.yaml", 'packages:\n  b@1.0.0:\n    resolution: {tarball: "\\x68ttps://far.invalid"}\n'),
    ("pnpm-lock.yaml", f"snapshots:\n  a@1.0.0:\n    dependencies:\n      b: {FAR}\n"),
    ("yarn.lock", f'b@^1:\n  version "1.0.0"\n  resolved "{FAR}"\n'),
    ("yarn.lock", f'a@^1:\n  version "1.0.0"\n  dependencies:\n    b "{FAR}"\n'),
    ("yarn.lock", '"b@npm:^1":\n  resolution: "b@npm:1.0.0::__archiveUrl=https%3A%2F%2Ffar.invalid"\n'),
]


@pytest.mark.parametrize(("name", "text"), LOCKS)
def test_a_lock_file_cannot_send_its_tool_to_another_host(name, text):
    safe = made_safe(name, text, lambda package: "https://own.invalid/")
    assert (safe.left_out, "far.invalid" in safe.text) == (["b"], False)
