"""A small project for whole runs: converting temperatures, in two units, with a cast that does it honestly.

A test changes the part of the cast that it is about.
"""

from support.server import call, calls, write

BRIEF = "I want to convert temperatures and be told whether to take a coat."
DONE = "its rules have tests that pass with no network"

CELSIUS = "def celsius(fahrenheit):\n    return (fahrenheit - 32) * 5 / 9\n"
ADVICE = 'def advice(celsius):\n    return "coat" if celsius < 12 else "no coat"\n'
WRONG = "def celsius(fahrenheit):\n    return 0\n"

APPROVE = call("submit_review", approve=True)
NO_FINDINGS = call("submit_findings", findings=[])
NO_BUGS = call("submit_bugs", bugs=[])
SUBMIT = call("submit_work", summary="It is written.")


def stub(function):
    return f"def {function}(value):\n    raise NotImplementedError\n"


def acceptance(module, *cases):
    """A unittest file with a test for each (expression, value)."""
    tests = [
        f"    def test_{number}(self):\n        self.assertEqual({module}.{expression}, {value!r})\n"
        for number, (expression, value) in enumerate(cases)
    ]
    return f"import unittest\n\nimport {module}\n\n\nclass Test(unittest.TestCase):\n" + "\n".join(tests)


SKELETON = {
    "README.md": "# Weather\n\nCall `convert.celsius` and `wear.advice`.\n",
    "convert.py": stub("celsius"),
    "wear.py": stub("advice"),
    "acceptance/test_convert.py": acceptance("convert", ("celsius(212)", 100), ("celsius(41)", 5)),
    "acceptance/test_wear.py": acceptance("wear", ("advice(3)", "coat"), ("advice(20)", "no coat")),
}
DELIVERED = [*SKELETON, "acceptance/checks.json", ".github/workflows/checks.yml"]
CRITERIA = [{"id": "C1", "text": "Fahrenheit becomes Celsius."}, {"id": "C2", "text": "Below 12 it advises a coat."}]
CHECKS = [
    {"criterion": "C1", "kind": "unittest", "path": "acceptance/test_convert.py"},
    {"criterion": "C2", "kind": "unittest", "path": "acceptance/test_wear.py"},
]


def charter(criteria=CRITERIA, **more):
    return call("submit_charter", title="Weather", summary="Converts and advises.", criteria=criteria, **more)


def contract(files=None, checks=CHECKS, **more):
    return calls(write(SKELETON | (files or {})), call("submit_contract", checks=checks, **more))


def unit(id, criteria=(), **more):
    return {
        "id": id,
        "title": f"Add {id}",
        "goal": f"Write {id}.",
        "files": [f"{id}.py"],
        "criteria": [*criteria],
    } | more


def plan(*units, **more):
    return call("submit_plan", units=list(units), **more)


def work(files):
    return calls(write(files), SUBMIT)


def refuse(*findings):
    return call("submit_review", approve=False, findings=list(findings))


def verdicts(*met, refused=()):
    given = [{"criterion": id, "met": True, "reason": "Tried it."} for id in met]
    given += [{"criterion": id, "met": False, "reason": f"{id} failed when I tried it."} for id in refused]
    return call("submit_evaluation", verdicts=given)


def bug(criterion, path, old, new):
    return {"criterion": criterion, "text": f"It has {new} for {old}.", "path": path, "old": old, "new": new}


def cast():
    question = {"topic": "done", "text": "How shall we know it works?", "suggestion": "Its tests pass."}
    return {
        "interviewer": [call("ask_operator", questions=[question]), charter()],
        "architect": [contract()],
        "planner": [plan(unit("convert", ["C1"]), unit("wear", ["C2"]))],
        "plan_reviewer": [APPROVE],
        "builder/convert": [work({"convert.py": CELSIUS})],
        "builder/wear": [work({"wear.py": ADVICE})],
        "reviewer": [APPROVE],
        "tester": [NO_FINDINGS],
        "seeder": [call("submit_bugs", bugs=[bug("C1", "convert.py", "- 32", "+ 32")])],
        "evaluator": [verdicts("C1", "C2")],
    }
