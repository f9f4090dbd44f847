"""The real opencode as the builder, with only its model scripted."""

import shutil

import pytest
from support import outside, story
from support.server import call, calls

KEY = "sk-only-the-host-knows-0123456789"
# Reversed, since the gateway would blank the key itself out of what it stores.
LOOK_AROUND = "env | rev; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep KEY | rev"


@pytest.mark.slow
def test_opencode_builds_a_unit_without_the_key_and_every_token_is_counted(needs, run, monkeypatch):
    needs("opencode")
    monkeypatch.setenv("MAKEGOOD_API_KEY", KEY)
    steps = [
        calls(call("write", filePath="wear.py", content=story.ADVICE), outside.bash(LOOK_AROUND)),
        outside.bash(f"{outside.put('convert.py', story.CELSIUS)}; makegood run_checks"),
        outside.SUBMIT,
    ]
    steps = [step.but(usage={"input": 70_000 + turn, "output": 300}) for turn, step in enumerate(steps)]

    status = outside.build(run, steps, "acp:opencode")

    run.assert_completed(status)
    assert sorted(run.git("ls-files").split()) == sorted(story.DELIVERED)
    first, second, third = asked = run.seen("builder")
    assert {"bash", "edit", "read"} <= set(first.tools)
    assert "webfetch" not in first.tools
    assert "grep" not in first.tools or shutil.which("rg")
    assert story.DONE in first.text
    assert "makegood-holds-the-key"[::-1] in second.last
    assert KEY[::-1] not in second.last
    assert "acceptance/test_wear.py: passed" in third.last
    assert {request.headers["Authorization"] for request in asked} == {f"Bearer {KEY}"}

    spent = [entry.event.usage for entry in run.entries if entry.job == first.job and hasattr(entry.event, "usage")]
    assert [(usage.input_tokens, usage.output_tokens) for usage in spent] == [(70_000 + n, 300) for n in range(3)]
    assert status.spend.requests == len(run.seen())
    assert run.seen("reviewer/convert")
