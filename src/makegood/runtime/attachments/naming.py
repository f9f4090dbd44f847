"""Finds the documents, pictures and data files that a brief names."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from makegood.git.existing import OperatorRepo

MOST_QUESTIONS = 5
_MOST_LISTED = 20_000

_SUFFIX = r"\.(?:md|txt|rst|pdf|docx?|png|jpe?g|gif|webp|csv|tsv|xlsx?|ods|json|ya?ml)"
_NAME = re.compile(rf"(?<![\w./:@*{{}}<>$-])[\w.~/-]*\w{_SUFFIX}(?![\w/(-]|\.\w)", re.IGNORECASE)
# A brief that names one of these wants it changed or made, and does not follow it.
_OF_A_PROJECT = re.compile(
    r"(readme|changelog|contributing|licen[sc]e|agents|notes|robots|requirements.*|package(-lock)?|[jt]sconfig.*"
    r"|(docker-)?compose|manifest|pnpm-.*|cmakelists)\.\w+"
)
# A file that is named like this may hold a key, which must not go to a provider unasked.
_SECRET = re.compile(r"secret|credential|passw|token|key|auth|service.?account")
_MADE = re.compile(
    r"\b(writ|sav|stor|keep|kept|creat|mak|add|output|generat|export|produc|log|download|emit|default|call|nam|renam"
    r"|delet|remov|persist|e\.g|such as|like)\w*\b[^.!?\n]{0,50}$"
)
_FOLLOWED = re.compile(
    r"\b(from|see|per|follow\w*|according to|based on|match\w*|(describ|specifi|defin)ed in|attached)\W+(the )?$"
)
_EXAMPLE = re.compile(r"```.*?```|^\s*(\$|>>>) [^\n]*|`[^`\n]* [^`\n]*`|\w\([^()\n]*\)", re.DOTALL | re.MULTILINE)


def is_clutter(name: str) -> bool:
    """Hidden files, and what systems and editors leave in a folder."""
    return name.startswith((".", "~$")) or name.lower() in ("thumbs.db", "desktop.ini", "__macosx", "node_modules")


def named_files(
    brief: str, folder: Path, given: Collection[str], *, only_tracked: bool
) -> tuple[list[str], dict[str, str]]:
    """The paths of those that lie in the folder; and the others, each with a sentence on why it is not attached."""
    brief = _plain(brief)
    mentions = [found for found in _NAME.finditer(brief) if not _OF_A_PROJECT.fullmatch(_base(found[0]))]
    mentions = [each for each in mentions if not any(_names(brief, each, name) for name in given)]
    if not mentions:
        return [], {}
    files = {_plain(path): path for path in _listing(folder, only_tracked)}
    examples = [each.span() for each in _EXAMPLE.finditer(brief)]
    found, missing = [], {}
    for mention in mentions:
        name = mention[0].removeprefix("./")
        whole = [path for plain, path in files.items() if _names(brief, mention, plain)]
        matches = whole or [
            path for plain, path in files.items() if "/" not in name and _names(brief, mention, _base(plain))
        ]
        if len(matches) == 1 and not _SECRET.search(_base(name)):
            found += matches
        elif _is_wanted(brief, mention, examples):
            why = "cannot be found in the project" + (", among the files that git tracks" if only_tracked else "")
            why = (
                f"may be any of {', '.join(matches[:5])}"
                if len(matches) > 1
                else "may hold a secret"
                if matches
                else why
            )
            missing[name] = f"The brief names {name}, which {why}."
    return list(dict.fromkeys(found)), dict(islice(missing.items(), MOST_QUESTIONS))


def _names(brief: str, mention: re.Match[str], name: str) -> bool:
    """Whether the mention is the end of this name. A name with spaces begins before the mention does."""
    start = mention.end() - len(name)
    before = brief[max(0, start - 3) : max(0, start)].removesuffix("./")
    return start >= 0 and brief[start : mention.end()] == name and not re.search(r"[\w./-]$", before)


def _is_wanted(brief: str, mention: re.Match[str], examples: list[tuple[int, int]]) -> bool:
    """Whether the brief seems to rest on the file, and not to ask for it or to use it in an example."""
    before = brief[max(0, mention.start() - 80) : mention.start()]
    if any(start <= mention.start() < end for start, end in examples):
        return False
    return bool(_FOLLOWED.search(before)) or not _MADE.search(before)


def _listing(folder: Path, only_tracked: bool) -> Iterator[str]:
    """What git ignores is left out, as it may be private. So is anything that a link leads to."""
    if clone := OperatorRepo.at(folder):
        paths = clone.ask("ls-files", "-z").split("\0") if only_tracked else clone.files()
    else:
        paths = [] if only_tracked else list(islice(_walk(folder), _MOST_LISTED))
    for path in paths:
        is_plain = (
            path and not any(map(is_clutter, PurePosixPath(path).parts)) and re.search(f"{_SUFFIX}$", path.lower())
        )
        if is_plain and (file := folder.resolve() / path).resolve() == file and file.is_file():
            yield path


def _walk(folder: Path) -> Iterator[str]:
    """Only two levels, since the folder may be someone's home."""
    for top, folders, names in os.walk(folder):
        relative = Path(top).relative_to(folder)
        folders[:] = [] if relative.parts else [name for name in folders if not is_clutter(name)]
        yield from ((relative / name).as_posix() for name in names)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _base(path: str) -> str:
    return path.rpartition("/")[2]
