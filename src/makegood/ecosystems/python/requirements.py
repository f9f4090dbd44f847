"""The only form in which a Python package may be asked for: a name, extras and a range of versions."""

import platform
import re

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement as ParsedRequirement
from packaging.utils import canonicalize_name

from makegood.ecosystems.declared import Requirement, not_plain

_PYTHON_RANGE = re.compile(r"[\w.<>=!~*+,-]*", re.ASCII)


def python_requirement(text: str, python: str = platform.python_version()) -> Requirement | None:
    """Parses a requirement, or raises Unavailable. None if its marker excludes this machine or that Python."""
    try:
        parsed = ParsedRequirement(text)
        applies = not parsed.marker or parsed.marker.evaluate(
            {"extra": "", "python_full_version": python, "python_version": python.rpartition(".")[0]}
        )
    except (ValueError, UndefinedComparison, UndefinedEnvironmentName):
        raise not_plain(text) from None
    is_file = parsed.name.endswith((".whl", ".tar.gz", ".zip"))
    if parsed.url or is_file or not _PYTHON_RANGE.fullmatch(str(parsed.specifier)):
        raise not_plain(text)
    extras = tuple(sorted(map(canonicalize_name, parsed.extras)))
    return Requirement("python", canonicalize_name(parsed.name), str(parsed.specifier), extras) if applies else None
