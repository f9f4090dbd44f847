"""How the commands of one language look in a README."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from makegood.ecosystems.files import Files


@dataclass(frozen=True)
class ReadmeCommands:
    """Each pattern is matched at the start of a command, after any variables."""

    test: str = ""
    install: str = ""  # it needs the network, so makegood's own install stands for it
    prepare: str = ""  # it sets up what the sandbox has already, such as a virtual environment or a browser
    # Given the README's install commands and its test commands: what a reader who typed them would still lack.
    missing: Callable[[Files, Sequence[str], Sequence[str]], Iterable[str]] = lambda project, installs, tests: ()
