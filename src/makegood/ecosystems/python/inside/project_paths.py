"""Copied into each Python environment, and imported as the interpreter starts."""

import os
import site
import sys
from types import ModuleType

SOURCES = "MAKEGOOD_SOURCES"
LIBRARIES = "MAKEGOOD_LIBRARIES"


def extend() -> None:
    """Adds to `sys.path` the sandbox's own pytest, last, and the project, as if it were installed in place."""
    if (libraries := os.environ.get(LIBRARIES) or site.getusersitepackages()) not in sys.path:
        sys.path.append(libraries)
    if not sys.flags.isolated:
        sys.modules.setdefault("sitecustomize", ModuleType("sitecustomize"))  # or the project could plant one
        sources = [folder for folder in os.environ.get(SOURCES, "").splitlines() if folder not in sys.path]
        packages = sys.path.index(__file__.rpartition("/")[0])
        sys.path[packages:packages] = sources
