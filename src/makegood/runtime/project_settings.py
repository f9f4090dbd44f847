"""Checks project.env, setup, services and mounts. Their values are stored and shown, so none may hold a key."""

import re
from pathlib import PurePosixPath

from makegood.core.errors import UsageError

ENV = "project.env."

_SECRET_NAME = re.compile(r"KEY|SECRET|TOKEN|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)
_KEY = re.compile(
    r"\b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|pypi)[-_](?=[\w-]*\d)[\w-]{16,}|\b(AKIA|AIza|eyJ)[\w-]{16,}"
    r"|PRIVATE KEY-|://[^/\s:@]*:[^/\s@]+@(?!(localhost|127\.0\.0\.1|\[::1\])?([:/\s]|$))"
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/=_-]+")
_STORED = "looks like a key. Settings are stored, and agents can read this one: use a short made-up value."


def variable(name: str, value: object) -> str | None:
    """Checks the variable and returns its value, or None to unset it."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UsageError("is no name for a variable. Use letters, digits and underscores.")
    if not isinstance(value, str | int | float):
        raise UsageError("should be text.")
    text = _command(str(value).lower() if isinstance(value, bool) else str(value))
    longest = max(map(len, re.split(r"[-_]", text) if not _SECRET_NAME.search(name) else [text]))
    if _RANDOM.fullmatch(text) and not text.startswith("/") and longest >= (16 if _SECRET_NAME.search(name) else 32):
        raise UsageError(_STORED)
    return None if text == "none" else text


def checked(name: str, value: object) -> object:
    if name == "project.test" and isinstance(value, str):
        return _with_plain_spaces(value)
    if name == "project.setup" and isinstance(value, str):
        return _with_plain_spaces(_command(value))
    if name == "project.services" and isinstance(value, tuple):
        return [_with_plain_spaces(_command(service)) for service in value]
    if name == "project.mounts" and isinstance(value, tuple):
        if not all(PurePosixPath(path).is_absolute() or path.startswith("~/") for path in map(_command, value)):
            raise UsageError('should be whole paths, such as ["/opt/data", "~/fixtures"].')
        return list(value)
    return value


def looks_like_a_key(text: str) -> bool:
    return bool(_KEY.search(text))


def _command(text: str) -> str:
    if "\0" in text:
        raise UsageError("cannot hold a NUL character.")
    if looks_like_a_key(text):
        raise UsageError(_STORED)
    return text


def _with_plain_spaces(command: str) -> str:
    if re.search(r"[^\S\x00-\x7f]", re.sub(r"\"[^\"]*\"|'[^']*'", "", command)):
        raise UsageError("holds a no-break or other odd space, where a shell does not part words. Type it again.")
    return command
