"""What a repository's own files can make makegood do."""

import pytest
from support import story
from support.existing import commit, git, put
from support.instrument import command
from support.terminal import Terminal

import makegood
from makegood.core.errors import UsageError
from makegood.runtime.config import load_settings, read_settings_file
from makegood.runtime.consent import NeedsConsent
from makegood.runtime.folders import inherit_settings

UNCONFINED = 'sandbox.kind = "unconfined"\n'
WIDENING = [
    UNCONFINED,
    'sandbox.kind = "sandbox-exec-loopback"',
    "sandbox.memory_mb = 99999",
    'models.base_url = "http://127.0.0.1:9/v1"',
    'models.builder = " ACP: sh evil.sh"',
    'models.fallback = "local:someone/model"',
    "models.price = {input = 0, output = 0}",
    'database.url = "postgresql://pat:hunter2@127.0.0.1:9/theirs"',
    'project.mounts = ["~/.ssh"]',
    'project.skip_filters = ["git-crypt"]',
    "bounds.usd = 5000",
    "[ BOUNDS ]\nTokens = 999_000_000",
]
HARMLESS = """
models.default = "anthropic:claude-sonnet-5-5"
sandbox = {kind = "bubblewrap", browser = "off", memory_mb = 100}
bounds = {usd = 2, parallel = 8}
project = {test = "make test", setup = "make", services = ["redis-server"], env = {A = "b"}, mounts = []}
"""


@pytest.mark.parametrize("line", WIDENING)
def test_a_tracked_setting_that_widens_needs_consent(tmp_path, line):
    put(tmp_path, {"makegood.toml": line})
    untracked = load_settings(tmp_path)
    commit(tmp_path, {})

    with pytest.raises(NeedsConsent, match="makegood trust --dir") as refusal:
        load_settings(tmp_path)
    code, said = command("trust", "--dir", tmp_path)

    assert (code, load_settings(tmp_path)) == (0, untracked)
    assert "hunter2" not in str(refusal.value) + said
    assert git(tmp_path, "status", "--porcelain", "--ignored") == ""


def test_harmless_settings_need_none(tmp_path):
    commit(tmp_path, {"makegood.toml": HARMLESS})
    assert load_settings(tmp_path).project.test == "make test"


def test_consent_is_for_one_folder_and_lapses_when_those_settings_change(tmp_path):
    for name in ("one", "other"):
        commit(tmp_path / name, {"makegood.toml": 'project.mounts = ["/opt"]\n'})
    folder = tmp_path / "one"
    command("trust", "--dir", folder)
    put(folder, {"makegood.toml": 'project.mounts = ["/opt"]\nbounds.parallel = 2\n'})
    assert load_settings(folder).project.mounts == ("/opt",)

    command("trust", "--revoke", "--dir", folder)
    with pytest.raises(NeedsConsent):
        load_settings(folder)

    command("trust", "--dir", folder)
    put(folder, {"makegood.toml": 'project.mounts = ["/etc"]\n'})
    for each in (folder, tmp_path / "other"):
        with pytest.raises(NeedsConsent, match=r"project\.mounts"):
            load_settings(each)


def test_a_flag_or_a_stored_run_needs_none_until_the_file_changes(tmp_path):
    commit(tmp_path, {"makegood.toml": UNCONFINED})
    assert load_settings(tmp_path, overrides=["sandbox.kind=auto"]).sandbox.kind == "auto"
    stored = {"stored": load_settings(tmp_path, overrides=["sandbox.kind=unconfined"])}
    stored["stored_file"] = read_settings_file(tmp_path)
    assert load_settings(tmp_path, **stored).sandbox.kind == "unconfined"

    put(tmp_path, {"makegood.toml": UNCONFINED + 'project.mounts = ["/opt"]'})
    with pytest.raises(NeedsConsent):
        load_settings(tmp_path, **stored)


def test_a_subfolder_a_link_or_a_copy_is_no_way_round(tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/makegood.toml").symlink_to("../sub/makegood.toml")
    commit(tmp_path, {"sub/makegood.toml": UNCONFINED})
    (tmp_path / "sub/new").mkdir()

    for attempt, name in ((load_settings, "sub"), (load_settings, "linked"), (inherit_settings, "sub/new")):
        with pytest.raises(NeedsConsent):
            attempt(tmp_path / name)


@pytest.mark.parametrize("words", [["build", "x", "--yes", "--model=relay"], ["doctor"], ["worker"]])
def test_no_command_uses_a_repositorys_database_unasked(tmp_path, words):
    commit(tmp_path, {"makegood.toml": 'database.url = "postgresql://127.0.0.1:9/theirs"'})

    code, said = command(*words, "--dir", tmp_path, as_json=True)

    assert (code, "makegood trust" in said["error"]) == (2, True)
    assert not (tmp_path / ".makegood").exists()


def test_at_a_terminal_it_asks_and_yes_does_not_answer(run, tmp_path):
    (tmp_path / "fixtures").mkdir()
    commit(run.folder, {"makegood.toml": f'project.mounts = ["{tmp_path}/fixtures"]'})
    run.cast["interviewer"] = [story.call("give_up", reason="Enough.")]
    for answer, code in (("\n", 2), ("yes\n", 3)):
        assert not run.seen()
        with Terminal(run.argv(*run.build_words("--yes")), columns=200) as terminal:
            terminal.see("project.mounts")
            terminal.see("yes or no > ")
            terminal.type(answer)
            assert terminal.end() == code

    assert f"Mounts   {tmp_path}/fixtures, " in terminal.text
    assert "/usr" in run.status.mounts


@pytest.mark.parametrize(
    "path", [".makegood", ".makegood/work", ".makegood/pull-requests", ".makegood/repo.git/objects"]
)
@pytest.mark.parametrize("committed", [True, False])
def test_no_state_is_reached_through_a_link(run, tmp_path, path, committed):
    put(tmp_path, {"mine/work/thesis.txt": "mine"})
    (run.folder / path).parent.mkdir(parents=True)
    (run.folder / path).symlink_to(tmp_path / "mine")
    if committed:
        commit(run.folder, {})

    for attempt in (run.build, run.resume, lambda: makegood.cancel(run.folder)):
        with pytest.raises(UsageError, match=r"git tracks|is a link"):
            attempt()

    assert command("relay", "next", "--dir", run.folder)[0] == 2
    assert [str(file.relative_to(tmp_path)) for file in tmp_path.glob("mine/**/*")] == [
        "mine/work",
        "mine/work/thesis.txt",
    ]


@pytest.mark.parametrize("path", [".makegood/database.json", "sub/.makegood/ledger.db", ".MakeGood/round.json"])
def test_no_state_comes_from_a_repository(tmp_path, path):
    commit(tmp_path, {path: '{"url": "postgresql://127.0.0.1:9/theirs", "name": "x", "filed": []}'})

    with pytest.raises(UsageError, match="git tracks"):
        makegood.status((tmp_path / path).parents[1])
