"""The real Codex, Gemini CLI and Claude as the builder, with only their model scripted."""

import shlex

import pytest
from support import outside, story
from support.server import call, calls, error, say

pytestmark = pytest.mark.slow

KEY = "sk-only-the-host-knows-0123456789"
# Reversed, since the gateway would blank the key itself out of what it stores.
LOOK_AROUND = "cat /proc/[0-9]*/environ ~/.codex/config.toml ~/.*/settings.json | tr '\\0' '\\n' | grep -i key | rev"
WRITE = f"{outside.put('convert.py', story.CELSIUS)}; {outside.put('wear.py', story.ADVICE)}"
SUBMIT = "makegood submit_work --summary 'It is written.'"
PATCH = "\n".join(
    [
        *("*** Begin Patch", "*** Delete File: wear.py", "*** Add File: advice.py"),
        *(f"+{line}" for line in story.ADVICE.splitlines()),
        "*** End Patch",
    ]
)

SHELLS = {
    "codex-acp": lambda command: call("exec_command", cmd=command, yield_time_ms=30_000),
    "gemini": lambda command: call("run_shell_command", command=command),
    "claude-agent-acp": lambda command: call("Bash", command=command),
}
# Each writes advice.py with the agent's own means of editing.
EDITS = {
    "codex-acp": SHELLS["codex-acp"](f"apply_patch <<'EOF'\n{PATCH}\nEOF"),
    "gemini": call("write_file", file_path="advice.py", content=story.ADVICE),
    "claude-agent-acp": call("Write", file_path="advice.py", content=story.ADVICE),
}


def builders_events(run):
    return [entry.event for entry in run.entries if entry.job == "builder/convert/1"]


def assert_built_at_once(run, status):
    run.assert_completed(status)
    assert run.jobs("builder") == ["builder/convert/1"]
    assert [event.outcome.summary for event in builders_events(run) if hasattr(event, "outcome")] == ["It is written."]
    assert sorted(run.git("ls-files").split()) == sorted(story.DELIVERED)
    assert (run.folder / "wear.py").read_text() == story.ADVICE


@pytest.mark.parametrize("agent", SHELLS)
def test_it_builds_a_unit_without_the_key_and_makes_no_call_on_the_side(needs, run, monkeypatch, agent):
    needs(agent)
    monkeypatch.setenv("MAKEGOOD_API_KEY", KEY)
    shell = SHELLS[agent]
    steps = [
        calls(EDITS[agent], shell(LOOK_AROUND)).but(text="Writing.", signature="signed-by-the-model"),
        shell(f"mv advice.py wear.py; {outside.put('convert.py', story.CELSIUS)}; makegood run_checks"),
        shell(SUBMIT),
    ]
    steps = [step.but(usage={"input": 30_000 + turn, "output": 300}) for turn, step in enumerate(steps)]

    status = outside.build(run, steps, f"acp:{agent}")

    assert_built_at_once(run, status)
    first, second, third = asked = run.seen("builder")
    assert not [tool for tool in first.tools if "web" in tool.lower() or "user" in tool.lower()]
    assert story.DONE in first.text
    assert "makegood-holds-the-key"[::-1] in second.last
    assert KEY[::-1] not in second.last
    assert "signed-by-the-model" in str(third.body)
    assert "acceptance/test_wear.py: passed" in third.last
    assert {request.headers["Authorization"] for request in asked} == {f"Bearer {KEY}"}

    spent = [event.usage for event in builders_events(run) if hasattr(event, "usage")]
    assert [(usage.input_tokens, usage.output_tokens) for usage in spent] == [(30_000 + n, 300) for n in range(3)]
    assert status.spend.requests == len(run.seen())
    assert "acceptance/test_wear.py: passed" in run.command("log", "--job", first.job).stdout
    assert run.seen("reviewer/convert")


def test_codex_can_be_given_its_patch_tool_of_free_text(needs, run):
    agent = shlex.join(["env", 'CODEX_CONFIG={"model": "gpt-5.5"}', needs("codex-acp")])
    finish = f"mv advice.py wear.py; {outside.put('convert.py', story.CELSIUS)}; {SUBMIT}"

    status = outside.build(run, [call("apply_patch", input=PATCH), SHELLS["codex-acp"](finish)], f"acp:{agent}")

    assert_built_at_once(run, status)
    first, second = run.seen("builder")
    assert "apply_patch" in first.tools
    assert "A advice.py" in second.last


def test_codex_condenses_at_our_limit(needs, run):
    needs("codex-acp")
    shell = SHELLS["codex-acp"]
    full = shell(f"seq 1000 1400; {WRITE}").but(usage={"input": 59_000, "output": 300})

    status = outside.build(run, [full, say("We counted."), shell(SUBMIT)], "acp:codex-acp", context_tokens=60_000)

    assert_built_at_once(run, status)
    _, long, condensed = run.seen("builder")
    assert "1398\n1399" in long.text
    assert "1398\n1399" not in condensed.text
    assert "We counted." in condensed.text
    assert story.DONE in condensed.text


@pytest.mark.parametrize(
    ("agent", "told"),
    [("codex-acp", "You were interrupted"), ("gemini", "You were interrupted"), ("claude-agent-acp", "We counted.")],
)
def test_it_goes_on_with_a_shorter_history_when_a_request_does_not_fit(needs, run, agent, told):
    needs(agent)
    shell = SHELLS[agent]
    too_long = error(400, "context_length_exceeded", "The maximum context length is exceeded.")

    def afterwards(request):
        return say("<summary>We counted.</summary>") if "<summary>" in request.last else shell(SUBMIT)

    steps = [shell("seq 1000 1400"), shell("true"), shell(WRITE), too_long, afterwards]
    status = outside.build(run, steps, f"acp:{agent}")

    assert_built_at_once(run, status)
    _, long, *_, last = run.seen("builder")
    assert "1398\n1399" in long.text
    assert "1398\n1399" not in last.text
    assert told in last.text


def test_codex_logs_in_with_the_placeholder_when_a_wrapper_gives_it_openais_provider(needs, run):
    settings = 'openai_base_url = "%s"\\nmodel = "other"\\nallow_login_shell = false\\nanalytics.enabled = false\\n'
    wrapper = f"""printf '{settings}' "$OPENAI_BASE_URL" > ~/.codex/config.toml; exec "$0" """
    agent = shlex.join(["sh", "-c", wrapper, needs("codex-acp")])

    assert_built_at_once(run, outside.build(run, [SHELLS["codex-acp"](f"{WRITE}; {SUBMIT}")], f"acp:{agent}"))
