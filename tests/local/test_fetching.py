"""Choosing and downloading a local model, from a hub of our own."""

import json
import os
import pty
import subprocess
import sys

import pytest
from support.hub import Hub

import makegood
from makegood.cli.app import run as run_app
from makegood.core.errors import UsageError
from makegood.core.settings import ModelSettings
from makegood.models import extras, local
from makegood.models.local import catalog
from makegood.models.providers import KEY_VARIABLES

LARGE, MEDIUM, SMALL, _, LAST = catalog.LISTINGS
WEIGHTS = b"GGUF" + bytes(5000)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for variable in (*KEY_VARIABLES, "HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(catalog, "memory_gb", lambda: 16)
    monkeypatch.setattr(catalog, "cores", lambda: 8)
    with Hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.repos[SMALL.repo] = {SMALL.file: WEIGHTS}
        yield hub


def prepare(name):
    return local.prepare(ModelSettings(default=name)).default


@pytest.mark.parametrize("status", [401, 403, 404])
def test_the_best_that_fits_and_that_the_hub_gives_is_announced_and_downloaded_once(hub, capsys, status):
    hub.repos[LARGE.repo], hub.refusal = {LARGE.file: WEIGHTS}, status

    assert prepare("local") == f"local:{SMALL.repo}"

    printed, said = capsys.readouterr()
    assert not printed
    assert f"{MEDIUM.repo} cannot be had: the hub answered {status}" in said
    assert said.index(SMALL.suits) < said.index(SMALL.pace) < said.index("Downloaded 100%")
    assert local.weights_of("local").read_bytes() == WEIGHTS
    hub.requests.clear()
    assert prepare("local") == prepare(f"local:{SMALL.repo}")
    assert not hub.requests


def test_a_repository_of_ones_own_gives_its_usual_quantization(hub):
    files = {"m-f16.gguf": b"", "m-Q4_K_M-00001-of-00002.gguf": b"", "m-Q8_0.gguf": WEIGHTS, "README.md": b""}
    hub.repos["some/model"] = files

    assert local.weights_of(prepare("local:some/model")).read_bytes() == WEIGHTS


def test_weights_that_cannot_be_converted_are_not_downloaded(hub):
    config = json.dumps({"model_type": "qwen2"}).encode()
    names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    hub.repos["some/model"] = dict.fromkeys(names, config)

    with pytest.raises(UsageError, match="only SmolLM2 and SmolLM3 models are converted"):
        prepare("local:some/model")

    assert not any("safetensors" in path for path in hub.downloads)


def test_weights_in_several_files_are_all_offered(hub):
    shards = {f"model-0000{number}-of-00002.safetensors": bytes(1_000_000) for number in (1, 2)}
    hub.repos[LAST.repo] = {**shards, LAST.file: b"{}"}

    (told,) = local.downloads_for(ModelSettings(default=f"local:{LAST.repo}"))

    assert (told.startswith(f"{LAST.repo} (2 MB)"), hub.downloads) == (True, [])


def test_when_every_model_is_refused_the_other_ways_are_named_and_nothing_is_started(hub, tmp_path):
    hub.repos.clear()

    with pytest.raises(UsageError, match=f"(?s){LAST.repo} cannot be had.*--model relay.*makegood demo"):
        makegood.build("A function f(n): f(1) -> 2", tmp_path / "project")

    assert not (tmp_path / "project").exists()


def test_a_file_of_ones_own_is_named_in_full_and_must_be_gguf(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my model.gguf").write_bytes(WEIGHTS)
    (tmp_path / "page.gguf").write_text("<html>")

    assert prepare("local:my model.gguf") == f"local:{tmp_path}/my model.gguf"
    with pytest.raises(UsageError, match="not a GGUF file"):
        prepare("local:page.gguf")
    with pytest.raises(UsageError, match="cannot be read"):
        prepare("local:missing.gguf")
    with pytest.raises(UsageError, match="cannot be read"):
        prepare("local:~nobody-here/model.gguf")
    assert not hub.requests


def test_a_large_brief_is_offered_better_ways_before_any_download(hub, tmp_path):
    with pytest.raises(UsageError, match=r"(?s)ANTHROPIC_API_KEY.*--model relay.*makegood demo.*--model local"):
        makegood.build("Build me Tetris", tmp_path / "project")
    assert not hub.downloads

    status = makegood.build("Build me Tetris", tmp_path / "project", model="local")

    assert hub.downloads
    assert status.stop.mechanism == "provider_refused"
    assert "The engine could not load" in status.stop.sentence


def test_a_refused_brief_leaves_no_subfolder(hub, tmp_path, monkeypatch):
    here = tmp_path / "here"
    here.mkdir()
    (here / "notes.txt").touch()
    monkeypatch.chdir(here)

    assert run_app(["build", "Build me Tetris"]) == 2

    assert [path.name for path in here.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(("typed", "exit_status"), [(b"\n", 2), (b"y\n", 3)])
def test_in_a_terminal_the_offer_is_a_question(hub, tmp_path, typed, exit_status):
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    argv = [sys.executable, "-m", "makegood", "build", "Build me Tetris", "--json", "--dir", tmp_path / "project"]

    ended = subprocess.run(argv, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, timeout=120, check=False)

    assert b"all the same? [y/N]" in os.read(ours, 4000)
    assert (ended.returncode, bool(hub.downloads)) == (exit_status, exit_status == 3)
    os.close(ours)
    os.close(theirs)


def test_an_install_without_the_engine_is_told_the_command(hub, monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "_MODULES", ("an_engine_that_is_not_there",))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))

    with pytest.raises(UsageError, match=r"pip install .*\[local\]"):
        prepare("local")

    assert not hub.requests
