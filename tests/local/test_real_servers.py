"""A real model on the servers that people run themselves.

The model is small enough for CI, so it gets the compact dialect.
MAKEGOOD_TESTS_MODEL=HuggingFaceTB/SmolLM3-3B tries one that calls tools, in quick mode.
"""

import os
import subprocess
import sys

import pytest
from support.model_servers import llama_server, ollama
from support.real_model import TINY, prepared

import makegood
from makegood.models import local
from makegood.runtime.project import Project

pytestmark = pytest.mark.slow

LARGER = os.environ.get("MAKEGOOD_TESTS_MODEL")
BRIEF = "Write add(a, b) in add.py, which returns their sum. add(1, 2) -> 3, add(7, 8) -> 15, add(0, 4) -> 4"
BOUNDS = {"bounds.unit_attempts": 1, "bounds.replans": 0, "bounds.job_turns": 3, "sandbox.browser": "off"}
SETTINGS = BOUNDS | ({"run.mode": "quick", "models.output_tokens": 600} if LARGER else {})
THE_MODELS_FAULT = ("replan_cap", "no_usable_reply", "gave_up", "too_large")


@pytest.fixture(scope="module")
def weights():
    return local.weights_of(prepared(LARGER or TINY))


@pytest.mark.parametrize(("program", "serving"), [("ollama", ollama), ("llama-server", llama_server)])
def test_a_brief_completes_with_working_code_or_stops_for_a_true_reason(needs, weights, program, serving, tmp_path):
    needs(program)
    folder = tmp_path / "project"

    with serving(weights, tmp_path) as (model, url):
        status = makegood.build(BRIEF, folder, model=model, base_url=url, yes=True, settings=SETTINGS)

    with Project(folder).journal() as journal:
        assert journal.state.spend.output_tokens > 0
    assert not status.spend.estimated
    if status.state == "completed":
        tried = "from add import add; print(add(20, 22), add(-5, 1))"
        assert subprocess.check_output([sys.executable, "-B", "-c", tried], cwd=folder, text=True) == "42 -4\n"
    else:
        assert status.stop.mechanism in THE_MODELS_FAULT, status.stop.sentence
        assert not (folder / "add.py").exists()
