"""A real model, small enough to test with, through the real engine. It is downloaded once: 269 MB."""

import os
import select
import signal
import subprocess
import sys

import httpx2
import pytest
from support.real_model import TINY, prepared

import makegood
from makegood.runtime.project import Project


@pytest.fixture(scope="module")
def model():
    return prepared(TINY)


def test_a_run_completes_with_working_code_or_stops_honestly(model, tmp_path):
    brief = "Write add(a, b), which returns the sum of two numbers. add(1, 2) -> 3, add(7, 8) -> 15, add(0, 4) -> 4"
    bounds = {"bounds.unit_attempts": 1, "bounds.replans": 0, "sandbox.browser": "off"}

    status = makegood.build(brief, tmp_path, model=model, yes=True, settings=bounds)

    with Project(tmp_path).journal() as journal:
        assert journal.state.spend_by_role["builder"].output_tokens > 0
    assert status.spend.usd == 0
    if status.state == "completed":
        tried = "from add import add; print(add(20, 22), add(-5, 1))"
        assert subprocess.check_output([sys.executable, "-B", "-c", tried], cwd=tmp_path, text=True) == "42 -4\n"
    else:
        assert status.stop.mechanism == "replan_cap"
        assert not all(criterion.met for criterion in makegood.evidence(tmp_path).criteria)
        assert not (tmp_path / "add.py").exists()


def test_the_engine_speaks_sense_only_to_its_key_and_dies_with_its_parent(model):
    program = (
        "import sys; from makegood.models.local import Engine; engine = Engine(sys.argv[1]);"
        "print(engine.url, engine.key, engine._process.pid, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, model], **pipes) as parent:
        url, key, pid = parent.stdout.readline().split()
        engine = os.pidfd_open(int(pid))
        question = {"role": "user", "content": "What is the capital of France?"}
        body = {"messages": [question], "temperature": 0, "max_tokens": 12}

        def ask(**headers):
            return httpx2.post(f"{url}/chat/completions", json=body, headers=headers, timeout=120, trust_env=False)

        assert url.startswith("http://127.0.0.1:")
        assert ask().status_code == 401
        # A wrong conversion loads well enough, and then babbles.
        assert "Paris" in ask(authorization=f"Bearer {key}").json()["choices"][0]["message"]["content"]

        parent.send_signal(signal.SIGKILL)

        assert select.select([engine], [], [], 60)[0]
        os.close(engine)
