"""The command line. A command imports what it needs when it runs, so that the quick ones stay quick."""

import sys

from makegood.core.systems import USE_WSL


def main() -> None:
    if sys.platform == "win32":  # before any import that would fail there
        print(f"{USE_WSL}\nTo set that up, in PowerShell: wsl --install", file=sys.stderr)
        sys.exit(2)

    from makegood.cli.streams import harden

    harden()
    try:
        from makegood.cli.app import run

        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
