"""Runs a project's tests by its own instructions, on this machine and outside any sandbox."""

import re
import subprocess

_SECONDS = 1800
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The line in which each runner sums up. Go has none, so each of its tests counts as one.
_PASSED = re.compile(
    r"^(?:=+ )?(?:\d+ \w+, )*(\d+) passed.* in [\d.]+s"  # pytest
    r"|^\s*Tests:? .*?(\d+) passed"  # Jest, Vitest
    r"|^\s*(\d+) passing"  # Mocha
    r"|^[#\u2139] pass +(\d+)"  # node:test, TAP
    r"|^test result: \w+\. (\d+) passed"  # Cargo
    r"|^\s*(\d+) tests? passed"  # AVA
    r"|^--- PASS: ()",
    re.MULTILINE,
)
_UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n\n(.*)", re.MULTILINE)


def run(command, folder):
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=_SECONDS,
        check=False,
    )
    return _COLOUR.sub("", done.stdout.decode(errors="replace"))


def passed_in(output):
    by_summary = sum(int("".join(groups) or 1) for groups in _PASSED.findall(output))
    by_unittest = (int(ran) - sum(map(int, re.findall(r"=(\d+)", rest))) for ran, rest in _UNITTEST.findall(output))
    return by_summary + sum(by_unittest)
