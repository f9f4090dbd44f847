"""`python -I run_poetry.py ARGUMENT…` runs Poetry, and ends it if it starts to build a package.

To learn what a source archive depends on, Poetry runs its build, and it has no option against that.
"""

import os
import runpy
import sys
from typing import Any

_REFUSAL = b"A package has no wheel, and Poetry would have to run its code while it has the network.\n"


def _refuse_builds(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        words = [os.fsdecode(word) for word in arguments[1]] if isinstance(arguments[1], list | tuple) else []
        # It asks an interpreter about itself with a script of its own, given as text.
        asks = {"-c", "-", "--version", "-V"}.intersection(words) or words[:1] in (["git"], ["uname"], ["lsb_release"])
        if not asks:
            os.write(2, _REFUSAL)
            os._exit(1)


if __name__ == "__main__":
    sys.addaudithook(_refuse_builds)
    runpy.run_module("poetry", run_name="__main__")
