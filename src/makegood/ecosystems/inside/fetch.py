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
        (Path.home() / name).write_text(text)
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | given["env"])
