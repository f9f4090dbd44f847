"""What docs/extending.md and docs/architecture.md say of the source."""

import json
import os
import re
import shutil
from pathlib import Path
from textwrap import indent

import pytest
from support.docs import ROOT
from support.server import call

import makegood
from makegood.core.job_kinds import JOB_KINDS, named

SOURCE = Path(makegood.__file__).parent
PAGE = (ROOT / "docs/extending.md").read_text()


def naming(words, *, outside):
    files = (path for suffix in ("py", "md", "jinja", "html") for path in SOURCE.rglob(f"*.{suffix}"))
    found = (path.relative_to(SOURCE) for path in files if re.search(rf"(?i)\b({words})\b", path.read_text()))
    return {str(path) for path in found if not path.is_relative_to(outside)}


@pytest.mark.slow
@pytest.mark.usefixtures("one_criterion")
def test_a_role_is_its_module_its_prompt_and_one_row(run, tmp_path):
    copy = Path(shutil.copytree(SOURCE, tmp_path / "src/makegood"))
    for name, text in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE):
        (copy / name).write_text(text)
    row, table = re.search(r"```text\n(JobKind\(.*?)```", PAGE, re.DOTALL)[1], copy / "core/job_kinds.py"
    judge = '    JobKind(\n        name="evaluator"'
    table.write_text(table.read_text().replace(judge, indent(row, "    ") + judge))
    run.cast["licences"] = [call("submit_findings", findings=["convert.py looks copied."])]
    env = os.environ | {"PYTHONPATH": str(copy.parent)}

    built = run.command(*run.build_words("--yes", "--set", "models.licences=scripted"), env=env)

    assert built.returncode == 0, built.stdout + built.stderr
    assert run.jobs()[-2:] == ["licences/root/1", "evaluator/root/1"]
    evidence = json.loads(run.command("evidence", "--json", env=env).stdout)
    assert evidence["remarks"] == ["licences: convert.py looks copied."]
    assert "looking for copied code" in run.command("log", env=env).stdout
    assert run.command("report", env=env).returncode == 0


def test_the_paths_that_it_names_exist():
    paths = set(re.findall(r"`([\w/]+/\w+\.py)`", PAGE)) - {"agents/roles/licences.py"}
    assert paths
    assert [path for path in paths if not (SOURCE / path).exists() and not (ROOT / path).exists()] == []


@pytest.mark.parametrize("kind", JOB_KINDS.values(), ids=JOB_KINDS)
def test_each_row_of_the_job_table_names_what_exists(kind):
    assert named(kind.done_by)
    assert all(callable(named(reference)) for reference in (kind.ends, kind.begins, kind.due) if reference)


def test_no_package_manager_or_test_runner_is_named_outside_ecosystems():
    assert naming("npm|npx|cargo|pip|uv|pytest|unittest|manage.py|node:test|go test|mocha", outside="ecosystems") == {
        # How to install a part of makegood itself.
        "agents/outside/program.py",
        "models/extras.py",
        "sandbox/needs.py",
        # A key of opencode's settings.
        "agents/outside/settings.py",
        # The prefix of a key.
        "runtime/project_settings.py",
        # For small models, makegood writes the Python tests itself.
        "agents/compact/contract.py",
        "agents/compact/prompts/README.md.jinja",
        "agents/compact/prompts/tests.py.jinja",
    }


def test_no_back_end_is_named_outside_the_sandbox_but_in_its_setting():
    assert naming("bubblewrap|bwrap|landlock|sandbox-exec", outside="sandbox") == {"core/settings.py"}
