"""`doctor --full`, against a scripted model."""

import base64
import io
import json
import re

import pytest
from PIL import Image
from support.asking import CLAUDE, KEY
from support.server import call, error, say

SECRET = "made-up-gateway-secret"


def recalls(seen):
    word = re.search(r"The code word is (\w+)", seen.text)[1]
    return say(word).but(usage={"cached": 5000 if "Say ok." in seen.last else 0})


def sees(seen):
    png = base64.b64decode(re.search(r"iVBOR[\w+/=]+", json.dumps(seen.body))[0])
    return say("Red." if Image.open(io.BytesIO(png)).getpixel((5, 5)) == (255, 0, 0) else "Grey.")


@pytest.fixture
def doctor(run, cli, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("GATEWAY_KEY", SECRET)
    run.cast["doctor/tools"] = [call("look_up", shelf=7), lambda seen: say(seen.last)]
    run.cast["doctor/long"], run.cast["doctor/picture"] = [recalls], [sees]
    words = ["doctor", "--full", "--model", CLAUDE, "--base-url", run.server.url, "--set", "sandbox.browser=off"]
    return lambda *more: cli(*words, "--set", "models.headers.x-pass=${GATEWAY_KEY}", *more)


def results(shown):
    return {each["feature"]: each["result"] for each in shown.json["findings"][-1]["tried"]}


def test_it_says_the_cost_first_and_keeps_near_it(doctor):
    shown = doctor()

    stated = re.search(r"The cost: about \$([\d.]+) for anthropic:", shown.out)
    spent = re.search(r"6 requests, [\d,]+ tokens, \$([\d.]+)", shown.out)
    assert stated.start() < shown.out.index("It answered")
    assert float(stated[1]) / 3 < float(spent[1]) <= float(stated[1]) < 0.1
    assert shown.code == 0
    assert shown.out.count(": works") == 2 * 5  # on the screen, and in the report


def test_what_a_run_can_do_without_is_told_and_is_no_failure(run, doctor):
    no_images = error(400, "invalid_request_error", "This model does not support image input.")
    run.cast["doctor/picture"] = [no_images, say("I see none.")]
    run.cast["doctor/long"] = [lambda seen: recalls(seen).but(usage=True, streamed=False)]

    shown = doctor("--json")

    assert shown.code == 0
    assert {name for name, result in results(shown).items() if result == "lacks"} == {"picture", "caching", "streaming"}


def test_a_failed_test_fails_the_doctor_and_its_report_holds_no_secret(run, doctor):
    leak = f"{KEY} {SECRET} sk-ab****cdef of org-Shop12 at {run.server.url} in {run.folder}/x.py, by me@example.com"
    run.cast["doctor/tools"] = [error(400, "invalid_request_error", leak)]
    run.cast["doctor/long"] = [say("I forget.")]

    shown = doctor("--json")

    assert (shown.code, results(shown)["tool call"], results(shown)["long prompt"]) == (3, "fails", "fails")
    assert results(shown)["picture"] == "works"
    report = shown.json["report"]
    assert "pydantic-ai-slim" in report
    assert "answered 400" in report
    for private in (KEY, SECRET, "cdef", "Shop12", "127.0.0.1", run.folder.parent.name, "example.com"):
        assert private not in report
