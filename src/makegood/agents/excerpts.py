"""What roles are shown of the project, in a size that does not grow with it."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from makegood.agents.context import JobContext
from makegood.core.checks import CHECK_LIST, Check, Record, all_under, is_under, paths_of
from makegood.core.text import clip
from makegood.core.text_file import readable_text
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.git import Repo

NOTES = "ARCHITECTURE.md"  # the contract's interface notes
_MOST_WORDS = 12  # each costs a search
_LARGEST_UNNAMED = 20_000  # a larger file in a folder of checks is data, which would crowd out the code


def share(context: JobContext, fraction: float) -> int:
    """This fraction of the longest request, in characters."""
    return int(context.context_tokens * 4 * fraction)


def listing(context: JobContext, most: int = 120) -> str:
    """Lists every file. For a large tree, lists the files near the top and a count for each deeper folder."""
    paths = sorted(context.services.repo.files(context.tree.snapshot()))
    for depth in (None, 3, 2, 1):
        groups = Counter[str]()
        for path in paths:
            parts = path.split("/")
            groups["/".join(parts[:depth]) + "/" * (len(parts[:depth]) < len(parts))] += 1
            if len(groups) > most:
                break
        else:
            break
    lines = [f"{name} ({files} files)" if name.endswith("/") else name for name, files in groups.items()]
    return "\n".join(lines[:most] + ["..."] * (len(lines) > most)) or "(empty)"


def texts(context: JobContext, paths: Iterable[str], characters: int) -> dict[str, str]:
    """The text of each file that fits in `characters`, in order. That costs less than a turn spent reading it."""
    repo, commit, drafting = context.services.repo, context.tree.snapshot(), context.state.drafting
    sizes, contract = repo.files(commit), (drafting and drafting.draft) or context.state.contract
    shown, written_by_us = {}, _support(repo, commit, contract.checks if contract else ())
    for wanted in dict.fromkeys(paths):
        for path in [wanted] if wanted in sizes else all_under(sizes, (wanted,)):
            room = characters if path == wanted else min(characters, _LARGEST_UNNAMED)
            if (
                path not in shown
                and path not in written_by_us
                and not registry.is_lock(path)
                and sizes[path] <= room
                and (text := readable_text(repo.read(commit, path)))
            ):
                shown[path] = text
                characters -= sizes[path]
    return shown


@lru_cache(maxsize=16)  # the builders that start together have one commit
def _support(repo: Repo, commit: str, checks: tuple[Check, ...]) -> set[str]:
    """The files that makegood adds to the checks, which would tell a model nothing."""
    files, runners = Files.at(repo, commit), ((check, registry.runner_of(check)) for check in checks)
    return {CHECK_LIST, *(path for check, runner in runners if runner for path in runner.support_paths(check, files))}


def product_files(context: JobContext) -> list[str]:
    """What this run wrote, apart from tests, documents and lock files."""
    written = filter(_is_product, context.services.repo.written(context.state.base, context.base))
    return [path for path in written if not (path.endswith(".md") or is_under(path, context.contract.frozen))]


def likely_files(context: JobContext, text: str) -> list[str]:
    """The source files that the text is most likely about: those that it names, then those with its rarest words."""
    repo = context.services.repo
    code = set(filter(_is_product, repo.files(context.base)))
    words = sorted(set(re.findall(r"[A-Za-z_][\w.-]{2,}\w", text)), key=lambda word: (word.isalpha(), -len(word), word))
    scores = Counter({path: 100 for path in code if not {path, posixpath.basename(path)}.isdisjoint(words)})
    for word in words[:_MOST_WORDS]:
        found = [path for path in repo.mentioning(context.base, [word]) if path in code and not _is_prose(path)]
        scores.update(dict.fromkeys(found, 12 // (len(found) or 1)))
    ranked = [path for path, score in sorted(scores.items(), key=lambda each: (-each[1], each[0])) if score][:3]
    return [path for path in ranked if not is_under(path, context.contract.frozen)]


def _is_product(path: str) -> bool:
    return not (registry.serves_tests(path) or registry.is_lock(path))


def _is_prose(path: str) -> bool:
    return path.endswith((".md", ".rst", ".txt")) or "." not in posixpath.basename(path)


def helpers(context: JobContext) -> list[str]:
    """The frozen files that are not themselves checks."""
    frozen = all_under(context.services.repo.files(context.base), context.contract.frozen)
    tests = tuple(paths_of(context.contract.checks))
    return [path for path in frozen if not is_under(path, tests)]


def notes(context: JobContext) -> str:
    in_project = (
        ""
        if context.state.policy.project_conventions
        else readable_text(context.services.repo.read(context.base, NOTES))
    )
    kept_out = context.state.contract.notes if context.state.contract else ""
    return "\n\n".join(clip(text, share(context, 0.05)) for text in (in_project, kept_out) if text)


def conventions(context: JobContext) -> dict[str, str]:
    """The start of each file that says how work is done in an existing project."""
    state, each = context.state, min(3000, share(context, 0.01))
    paths = state.survey.conventions if state.survey else ()
    if not state.policy.agrees:  # the rest seldom bears on a small change, and can be read
        paths = tuple(path for path in paths if path in ("AGENTS.md", "CLAUDE.md"))
    found = {path: readable_text(context.services.repo.read(state.base, path)) for path in paths}
    return {path: text[:each] + "\n[...]" * (len(text) > each) for path, text in found.items()}


def diff(context: JobContext, old: str, new: str, *, but: Iterable[str] = ()) -> str:
    """Lock files are only named, since they would crowd out the rest."""
    repo = context.services.repo
    locks = list(filter(registry.is_lock, repo.changed(old, new)))
    text = clip(repo.diff(old, repo.overlay(new, old, [*locks, *but])), share(context, 0.25))
    return text + "".join(f"{path} is written by its package manager, and is not shown.\n" for path in locks)


@dataclass(frozen=True)
class Shown:
    record: Record
    output: str


def shown(context: JobContext, records: Iterable[Record], most: int = 6000) -> list[Shown]:
    """Records, with the output of those that failed."""
    records = [record.for_builders for record in records]
    each = min(most, share(context, 0.06) // max(1, sum(not record.passed for record in records)))
    text = context.services.ledger.text
    return [Shown(record, clip(text(record.output), each) if not record.passed else "") for record in records]
