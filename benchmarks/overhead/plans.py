"""Plans of many units, and a cast that builds them honestly: each builder writes one module, and submits it."""

import random
from dataclasses import dataclass
from functools import cache
from typing import Literal

from support import story
from support.server import call, calls, write

# What each gate runs, beside the one criterion that all units share, which passes only with the last of them.
Checks = Literal["none", "guard", "own example", "own unittest"]

_TEST = (
    "import unittest\nfrom pathlib import Path\n\n\nclass Test(unittest.TestCase):\n    def test(self):\n        {}\n"
)


@dataclass(frozen=True)
class Node:
    id: str
    after: tuple[str, ...] = ()  # siblings' ids
    children: tuple["Node", ...] = ()


def layers(*widths):
    """One level. Each unit depends on up to three of the layer before, drawn with a fixed seed."""
    rng, nodes, before = random.Random(0), [], []
    for width in widths:
        ids = [f"u{len(nodes) + number}" for number in range(width)]
        nodes += [Node(id, tuple(rng.sample(before, min(len(before), rng.randint(1, 3))))) for id in ids]
        before = ids
    return tuple(nodes)


def nested(width, *below):
    """A tree. At each level, each unit of the second half depends on one of the first."""
    children, half = nested(*below) if below else (), width // 2
    return tuple(Node(f"u{n}", (f"u{n - half}",) if n >= half else (), children) for n in range(width))


def leaves(nodes, prefix=""):
    for node in nodes:
        yield from leaves(node.children, f"{prefix}{node.id}.") if node.children else [prefix + node.id]


def longest_chain(nodes):
    """In leaves. A unit that depends on a subtree waits for all of it."""
    by_id = {node.id: node for node in nodes}

    @cache
    def through(id):
        node = by_id[id]
        return (longest_chain(node.children) or 1) + max(map(through, node.after), default=0)

    return max(map(through, by_id), default=0)


def depth(nodes):
    return max((1 + depth(node.children) for node in nodes), default=0)


def file_of(leaf):
    return f"parts/{leaf.replace('.', '_')}.py"


def cast(nodes, checks: Checks):
    addresses = list(leaves(nodes))
    criteria = [{"id": "C1", "text": "Every part is there."}]
    tests = {"C1": f"self.assertEqual(len(list(Path('parts').glob('*.py'))), {len(addresses)})"}
    if checks == "guard":
        criteria.append({"id": "C2", "text": "The README stays.", "guard": True})
        tests["C2"] = "self.assertTrue(Path('README.md').exists())"
    files = {f"acceptance/test_{id}.py": _TEST.format(line) for id, line in tests.items()}
    specs = [{"criterion": id, "kind": "unittest", "path": f"acceptance/test_{id}.py"} for id in tests]
    return {
        "interviewer": [story.charter(criteria)],
        "architect": [calls(write(files | {"README.md": "# Parts\n"}), call("submit_contract", checks=specs))],
        **dict(_planners(nodes, "")),
        "plan_reviewer": [story.APPROVE],
        **{f"builder/{leaf}": [_builder(leaf, checks)] for leaf in addresses},
        "reviewer": [story.APPROVE],
        "tester": [story.NO_FINDINGS],
        "seeder": [story.NO_BUGS],
        "evaluator": [story.verdicts(*tests)],
    }


def _planners(nodes, prefix):
    units = [
        story.unit(
            node.id,
            ["C1"],
            title=f"Add {prefix}{node.id}",
            files=[] if node.children else [file_of(prefix + node.id)],
            depends_on=node.after,
            split=bool(node.children),
        )
        for node in nodes
    ]
    yield f"planner/{prefix.rstrip('.') or 'root'}", [story.plan(*units)]
    for node in nodes:
        if node.children:
            yield from _planners(node.children, f"{prefix}{node.id}.")


def _builder(leaf, checks):
    path = file_of(leaf)
    files, own = {path: f"NAME = {leaf!r}\n"}, []
    if checks == "own example":
        own = [{"kind": "example", "command": f"cat {path}", "stdout": files[path]}]
    elif checks == "own unittest":
        test = path.replace("parts/", "tests/test_")
        files[test] = _TEST.format(f"self.assertIn({leaf!r}, Path({path!r}).read_text())")
        own = [{"kind": "unittest", "path": test}]
    return calls(write(files), call("submit_work", summary="It is written.", checks=own))
