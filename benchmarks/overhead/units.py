"""Runs of many units: how near the critical path they finish, and how their cost grows with the plan."""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support import story
from support.server import Server, say

from overhead import plans
from overhead.meter import Cost, measure
from overhead.plans import layers, nested
from overhead.rows import Row, Unmeasured, spread

_REPLY_SECONDS = 5
_PARALLEL = 16
_REPLIES_A_UNIT = 2  # its builder's and its reviewer's
_REPLIES_AROUND = 8  # the probe, interviewer, architect, its reviewer, panel, tester, seeder and judge
_MOST_WALL, _MOST_CPU, _MOST_MEMORY = 1.2, 12, 2

_SCHEDULES = [
    ("a guard", layers(16, 16, 8), "guard"),
    ("an example from each unit", layers(16, 16, 8), "own example"),
    ("a unittest file from each unit", layers(16, 16, 8), "own unittest"),
]
_SCALES = [
    ("a tree, with a guard", nested(10, 10), nested(10, 10, 10), "guard"),
    ("layers of 10, with a unittest file from each", layers(*[10] * 10), layers(*[10] * 100), "own unittest"),
]


@dataclass(frozen=True)
class Built:
    cost: Cost
    units_seconds: float  # from the first builder's request to the tester's


def schedule(folder, repetitions):
    """Each plan is built once: nearly all of its minutes are the model's fixed delays."""
    for name, nodes, checks in _SCHEDULES:
        run = build(folder, nodes, checks, _REPLY_SECONDS)
        chain = _REPLIES_A_UNIT * plans.longest_chain(nodes) * _REPLY_SECONDS
        whole = chain + (_REPLIES_AROUND + plans.depth(nodes)) * _REPLY_SECONDS
        parts = [("the whole command", run.cost.wall_seconds, whole), ("the units alone", run.units_seconds, chain)]
        for part, seconds, path in parts:
            figure = f"{seconds / path:.2f} times: {seconds:.1f} s against {path} s, once"
            yield Row(f"40 units, {name}: {part}", figure, f"at most {_MOST_WALL} times", seconds <= _MOST_WALL * path)


def scale(folder, repetitions):
    for name, few, many, checks in _SCALES:
        small = [build(folder, few, checks, 0).cost for _ in range(repetitions)]
        large = build(folder, many, checks, 0).cost
        name = f"1,000 units against 100, {name}"
        yield _growth(f"{name}: CPU", large.cpu_seconds, [cost.cpu_seconds for cost in small], "s", _MOST_CPU)
        yield _growth(f"{name}: memory", large.peak_mib, [cost.peak_mib for cost in small], "MiB", _MOST_MEMORY)
    # What every run pays is in both sides of those ratios, and so lowers them.
    least = [build(folder, layers(2), "none", 0).cost.cpu_seconds for _ in range(repetitions)]
    yield Row("2 units, with no check: CPU", spread(least, "s"))


def _growth(name, large, small, unit, most):
    ratio = large / statistics.median(small)
    figure = f"{ratio:.1f} times: {large:,.1f} {unit}, once, against {spread(small, unit)}"
    return Row(name, figure, f"at most {most} times", ratio <= most)


def build(folder, nodes, checks, reply_seconds):
    asked = {}  # by role: when its first request came

    def timed(step):
        def reply(request):
            asked.setdefault(request.job.partition("/")[0], time.monotonic())
            return step.but(delay=reply_seconds)

        return reply

    cast = plans.cast(nodes, checks) | {"probe": [say("ok")]}
    settings = {
        "sandbox.browser": "off",
        "bounds.parallel": _PARALLEL,
        "bounds.plan_width": 1000,
        "bounds.planning_jobs": 1000,
        "bounds.tokens": 10**9,
    }
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        Server({job: [*map(timed, steps)] for job, steps in cast.items()}) as server,
    ):
        project, answers = Path(scratch, "project"), Path(scratch, "answers.toml")
        answers.write_text(f'done = "{story.DONE}"\n')
        argv = [sys.executable, "-m", "makegood", "build", "I want many parts.", "--dir", project, "--yes"]
        argv += ["--answers", answers, "--model", "scripted", "--base-url", server.url]
        argv += [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
        cost = measure(argv, seconds=1800)
        _confirm(project, list(plans.leaves(nodes)), server)
    return Built(cost, asked["tester"] - asked["builder"])


def _confirm(project, leaves, server):
    """A figure counts only for a run that did all the work, and no more."""
    log = subprocess.run(["git", "log", "--format=%s"], cwd=project, capture_output=True, text=True, check=True)
    if sorted(log.stdout.splitlines()[:-1]) != sorted(f"Add {leaf}" for leaf in leaves):
        raise Unmeasured("The delivered history does not have one commit for each unit.")
    if missing := [leaf for leaf in leaves if not (project / plans.file_of(leaf)).exists()]:
        raise Unmeasured(f"The file of {missing[0]} was not delivered.")
    if (len(server.seen("builder/")), len(server.seen("reviewer/"))) != (len(leaves), len(leaves) + 1):
        raise Unmeasured("Some unit did not take just one reply from its builder and one from its reviewer.")
