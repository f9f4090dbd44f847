"""`python -I fetch.py COMMAND…` executes that command, with the operator's registry settings.

They come as JSON on stdin, since any user can read a command line.
"""

import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    given = json.load(sys.stdin)
    for name, text in given["files"].items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)
    # A package from a repository would be cloned from any host, and some tools then build it whatever they are told.
    (stubs := Path.home() / "stubs").mkdir()
    for program in ("git", "hg", "ssh", "svn"):
        (stubs / program).write_text(
            "#!/bin/sh\necho 'A package from outside the registry is not fetched.' >&2\nexit 1\n"
        )
        (stubs / program).chmod(0o755)
    path = {"PATH": f"{stubs}{os.pathsep}{os.environ['PATH']}"}
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | given["env"] | path)
