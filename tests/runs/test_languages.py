import shutil

import pytest
from support import story

from makegood.ecosystems.registry import VOCABULARY
from makegood.views.charter import charter_of

CRITERIA = [{"id": "C1", "text": "Fahrenheit becomes Celsius.", "needs": ["Golang"]}]
SKELETON = {
    "go.mod": "module weather\n\ngo 1.19\n",
    "convert.go": 'package weather\n\nfunc Celsius(f int) int { panic("not implemented") }\n',
    "acceptance/convert_test.go": 'package acceptance\n\nimport ("testing"; "weather")\n\n'
    'func TestBoils(t *testing.T) { if weather.Celsius(212) != 100 { t.Fatal("wrong") } }\n',
}


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
@pytest.mark.slow
def test_a_go_project_is_built_and_a_renamed_function_is_the_builders_fault(run, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    right = "package weather\n\nfunc Celsius(f int) int { return (f - 32) * 5 / 9 }\n"
    run.cast["interviewer"] = [story.charter(CRITERIA)]
    run.cast["architect"] = [
        story.contract(SKELETON, [{"criterion": "C1", "kind": "go", "path": "acceptance/convert_test.go"}])
    ]
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1"], files=["convert.go"]))]
    run.cast["builder/convert/1"] = [story.work({"convert.go": right.replace("Celsius", "ToCelsius")})]
    run.cast["builder/convert/2"] = [story.work({"convert.go": right})]
    run.cast["evaluator"] = [story.verdicts("C1")]

    run.assert_completed(run.build())
    assert "It does not compile" in run.seen("builder/convert/2")[0].text
    assert run.evidence.criteria[0].records[0].tests == 1


def test_intake_names_a_toolchain_that_is_missing(run, monkeypatch):
    monkeypatch.setitem(VOCABULARY.probes, "go", "false")
    run.cast["interviewer"] = [story.charter(CRITERIA)]
    run.assert_waits(run.build(yes=False), "needs_approval", "intake")
    assert charter_of(run.state).criteria[0].lacks == ("golang",)
    assert " go" in run.state.equipment.lacks["golang"]
