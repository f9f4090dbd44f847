import json
from textwrap import dedent

import pytest

from makegood.ecosystems import dependencies
from makegood.ecosystems.declared import Declared, Unavailable
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.manifests import npm_requirement, with_requirement
from makegood.ecosystems.permission import forbidding_words
from makegood.ecosystems.python.declaring import declaring
from makegood.ecosystems.python.requirements import python_requirement
from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo


def files(texts):
    return Files((), lambda name: None).edited({name: dedent(text) for name, text in texts.items()})


def read_declared(project):
    each = dependencies.read_declared(project).values()
    return Declared([r for one in each for r in one.requirements], [fault for one in each for fault in one.faults])


PYPROJECT = """
    [project]
    name = "Me"
    dependencies = ["A_b>=1", "win; sys_platform == 'win32'"]
    [project.optional-dependencies]
    test = ["t", "me[yaml]"]
    yaml = ["y"]
    docs = ["sphinx"]
    [dependency-groups]
    dev = [{include-group = "lint"}, {include-group = "dev"}]
    lint = ["l"]
"""


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        ({"pyproject.toml": PYPROJECT}, {"a-b>=1", "t", "y", "l"}),
        (
            {"requirements.txt": "# c\na==1 \\\n  --hash=sha256:00\n-r more/b.txt\n", "more/b.txt": "b[x]  # why"},
            {"a==1", "b[x]"},
        ),
        ({"requirements-dev.txt": "\ufeffd\r\n", "requirements-docs.txt": "sphinx"}, {"d"}),
        ({"setup.cfg": "[options]\ninstall_requires =\n  a\n[options.extras_require]\ntesting = t\n"}, {"a", "t"}),
        ({"setup.py": "T = ['t']\nsetup(install_requires=['a'], tests_require=T, version=find())"}, {"a", "t"}),
        (
            {"package.json": '{"dependencies": {"@a/b": "^1 || 2"}, "devDependencies": {"c": ""}}'},
            {"@a/b@^1 || 2", "c@*"},
        ),
    ],
)
def test_the_usual_files_are_read(texts, wanted):
    declared = read_declared(files(texts))
    assert (set(map(str, declared.requirements)), declared.faults) == (wanted, [])


@pytest.mark.parametrize(
    ("python", "npm"),
    [
        ("a @ https://example.invalid/a.whl", "https://example.invalid/a.tgz"),
        ("git+https://example.invalid/a", "someone/repo"),
        ("./local", "file:../a"),
        ("-e .", ".."),
        ("--index-url https://example.invalid", "npm:other@1"),
        ("a --no-binary a", "a.tgz"),
        ("-r /etc/hosts", "git@example.invalid:a"),
        ("a-1-py3-none-any.whl", "~/a"),
    ],
)
def test_only_plain_names_and_versions_get_through(checkout, registry, python, npm):
    project = checkout()
    for asked in ({"python": [python]}, {"npm": [f"a@{npm}"]}, {"npm": ["--global"]}):
        with pytest.raises(Unavailable, match="not a plain name"):
            project.add(**asked)
    project.write({"requirements.txt": python, "package.json": json.dumps({"dependencies": {"a": npm}})})
    assert project.environment.problem.count("not a plain name") == 2
    assert registry.requests == []


@pytest.mark.parametrize(
    ("name", "text"),
    [("package.json", "[]"), ("package.json", "{"), ("pyproject.toml", "project = 3"), ("setup.py", "def (")],
)
def test_a_damaged_manifest_is_named(name, text):
    assert read_declared(files({name: text})).faults[0].startswith(f"{name} cannot be read")


def test_a_manifest_that_links_outside_is_not_read(checkout, tmp_path):
    (tmp_path / "diary").write_text("my own words")
    project = checkout()
    (project.tree / "requirements.txt").symlink_to(tmp_path / "diary")
    assert project.environment.problem == ""


def test_declaring_keeps_the_rest_of_the_file():
    requirement = python_requirement("a==2")
    old = {"requirements.txt": "# mine\nA>=1  # old\nb"}
    assert declaring(files(old), requirement, dev=False) == {"requirements.txt": "# mine\na==2\nb\n"}
    old = {"pyproject.toml": '[project]  # mine\nname = "x"\ndependencies = ["b"]\n'}
    new = '[project]  # mine\nname = "x"\ndependencies = [\n    "b",\n    "a==2",\n]\n'
    assert declaring(files(old), requirement, dev=False) == {"pyproject.toml": new}
    assert read_declared(files(declaring(files(old), requirement, dev=True))).requirements[-1].for_developers


@pytest.mark.parametrize(
    ("name", "text"), [("requirements.txt", "{}\n"), ("pyproject.toml", "[project]\ndependencies = ['{}']\n")]
)
def test_declaring_a_package_again_keeps_its_extras_and_its_marker(name, text):
    old = files({name: text.format('a[binary]>=1; python_version >= "3"')})

    new = declaring(old, python_requirement("a[pool]==2"), dev=False)

    assert list(map(str, read_declared(old.edited(new)).requirements)) == ["a[binary,pool]==2"]
    assert "python_version >= " in new[name]


@pytest.mark.parametrize(
    "base",
    [
        {},
        {"requirements.txt": "z\n", "package.json": '{"dependencies": {"z": "1"}}'},
        {"pyproject.toml": '[project]\nname = "x"\ndependencies = [\n    "z",\n]\n'},
        {"pyproject.toml": '[project]\nname = "x"\ndependencies = []\n'},
        {"pyproject.toml": '[project]\nname = "x"\ndependencies = ["y", "z"]\n'},
        {"pyproject.toml": '[project]\nname = "x"\n'},
    ],
)
def test_two_additions_merge_unless_they_disagree(tmp_path, base):
    repo = Repo.open(tmp_path, FILE_CONVENTIONS)
    start = repo.with_files(repo.empty_commit(), {name: text.encode() for name, text in base.items()})

    def adding(name, version):
        edits = declaring(files(base), python_requirement(f"{name}=={version}"), dev=False)
        edits["package.json"] = with_requirement(base.get("package.json", ""), npm_requirement(name, version), False)
        return repo.with_files(start, {name: text.encode() for name, text in edits.items()})

    merged = repo.merge(start, adding("a", "1"), adding("b", "2"))
    assert merged.conflicts == ()
    declared = read_declared(Files(repo.files(merged.commit), lambda name: repo.read(merged.commit, name)))
    assert {"a==1", "b==2", "a@1", "b@2"} <= set(map(str, declared.requirements))
    assert len(repo.merge(start, adding("a", "1"), adding("a", "2")).conflicts) == 2


@pytest.mark.parametrize(
    "words",
    [
        "its tests pass, with no network install",
        "No network installs.",
        "runs without a network-install",
        "Don\N{RIGHT SINGLE QUOTATION MARK}t install anything",
        "no third-party packages",
        "do not add any new dependencies",
        "standard library only",
        "use only the Python standard library",
        "no dependencies except the standard library",
        "zero dependencies",
        "nothing to install",
        "no pip install",
        "without installing anything",
    ],
)
def test_words_that_forbid_packages(words):
    assert forbidding_words(["A Flask app.", words])
    assert not forbidding_words([words, "On second thought, packages are fine."])


@pytest.mark.parametrize(
    "words",
    [
        "a Flask app with a database",
        "its tests pass with no network",
        "no dependencies except Flask",
        "a library catalogue, with no login",
        "no installer is needed",
        "show tasks with no dependencies first",
        "list the books that are not in the library",
    ],
)
def test_words_that_do_not(words):
    assert not forbidding_words([words])
