"""Prints what each back end costs: python tests/sandbox/measure.py"""

import os
import statistics
import tempfile
from pathlib import Path

from makegood.core.settings import SandboxSettings
from makegood.ecosystems.registry import VOCABULARY
from makegood.sandbox import Command
from makegood.sandbox.backend import Unusable
from makegood.sandbox.backends import LINUX_BACKENDS, prove


def measure(name, folder):
    before = sum(os.times()[:4])
    sandbox = prove(LINUX_BACKENDS[name](), SandboxSettings(), folder / "scratch", VOCABULARY)
    opening = sum(os.times()[:4]) - before
    (folder / "tree").mkdir()
    seconds = [sandbox.run(Command(["true"], folder / "tree", 10)).seconds for _ in range(50)]
    fastest, median = min(seconds) * 1000, statistics.median(seconds) * 1000
    return f"{opening:.2f} s of CPU to open; a command takes {fastest:.0f} ms at best, median {median:.0f} ms"


if __name__ == "__main__":
    for name in LINUX_BACKENDS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"{name}: {measure(name, Path(folder))}")
            except Unusable as reason:
                print(f"{name}: {reason}")
