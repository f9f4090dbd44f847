"""Merges a list of packages with one on each line, where two additions at one place are no conflict."""

import re

# A conflict in the style of diff3 whose base is empty: both sides only added lines.
_BOTH_ADDED = re.compile(
    rb"^<{7} trunk\r?\n((?:(?!\|{7}).*\n)*)\|{7} base\r?\n={7}\r?\n((?:.*\n)*?)>{7} yours\r?\n", re.M
)


def both_additions(marked: bytes, package: bytes) -> bytes | None:
    """Keeps both sides' additions. None if a conflict is left, as when they ask for two versions of one package.

    `package` is a pattern for a whole line, whose first group is the package's name.
    """

    def both(hunk: re.Match[bytes]) -> bytes:
        ours, theirs = hunk[1].splitlines(keepends=True), hunk[2].splitlines(keepends=True)
        head = tail = b""
        while ours and theirs and ours[0] == theirs[0]:
            head, _ = head + ours.pop(0), theirs.pop(0)
        while ours and theirs and ours[-1] == theirs[-1]:
            tail, _ = ours.pop() + tail, theirs.pop()
        lines = list(dict.fromkeys(ours + theirs))
        names = {found[1].lower() for line in lines if (found := re.fullmatch(package, line))}
        return head + b"".join(lines) + tail if len(names) == len(lines) else hunk[0]

    merged = _BOTH_ADDED.sub(both, marked)
    return None if b"<<<<<<< trunk" in merged else merged
