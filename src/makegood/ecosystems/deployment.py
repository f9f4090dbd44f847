"""How a project of one language is installed and run away from makegood: in CI, and in a container."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Deployment:
    image: str  # for a Dockerfile
    starts: str  # pattern: a start command that needs this language
    variable: str  # pattern: the code reads an environment variable. Its groups are `name`, and perhaps `default`
    action: str = ""  # the GitHub action that sets the language up
    action_inputs: Mapping[str, str] = field(default_factory=dict)
    install: tuple[str, ...] = ()  # for running
    install_for_tests: tuple[str, ...] = ()
    can_join: bool = False  # its image keeps all under /usr/local, so that can be copied into another's
    programs: str = ""  # the project's folder of installed programs, which goes on PATH
