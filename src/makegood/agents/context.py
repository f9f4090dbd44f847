"""What roles are shown of the project, in a size that does not grow with it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from makegood.agents.desk import Desk
from makegood.core.checks import Check, Record, all_under
from makegood.core.text import clip
from makegood.core.text_file import readable_text

NOTES = "ARCHITECTURE.md"  # the contract's interface notes
_LARGEST_UNNAMED = 20_000  # a larger file in a folder of checks is data, which would crowd out the code


def share(desk: Desk, fraction: float) -> int:
    """So much of a request, in characters."""
    return int(desk.context_tokens * 4 * fraction)


def listing(desk: Desk, most: int = 120) -> str:
    """Every file; or, of a large tree, the top files and a count for each folder."""
    paths = sorted(desk.shop.repo.files(desk.tree.snapshot()))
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


def texts(desk: Desk, paths: Iterable[str], characters: int) -> dict[str, str]:
    """Those of these files that fit, in this order. Showing one costs less than a turn spent reading it."""
    commit = desk.tree.snapshot()
    sizes = desk.shop.repo.files(commit)
    shown = {}
    for wanted in dict.fromkeys(paths):
        for path in [wanted] if wanted in sizes else all_under(sizes, (wanted,)):
            room = characters if path == wanted else min(characters, _LARGEST_UNNAMED)
            if path not in shown and sizes[path] <= room and (text := readable_text(desk.shop.repo.read(commit, path))):
                shown[path] = text
                characters -= sizes[path]
    return shown


def notes(desk: Desk) -> str:
    in_project = "" if desk.state.foreign else readable_text(desk.shop.repo.read(desk.base, NOTES))
    kept_out = desk.state.contract.notes if desk.state.contract else ""
    return "\n\n".join(clip(text, share(desk, 0.05)) for text in (in_project, kept_out) if text)


def conventions(desk: Desk) -> dict[str, str]:
    """The start of each file that says how work is done in an existing project."""
    state, each = desk.state, min(3000, share(desk, 0.01))
    paths = state.survey.conventions if state.survey else ()
    found = {path: readable_text(desk.shop.repo.read(state.base, path)) for path in paths}
    return {path: text[:each] + "\n[...]" * (len(text) > each) for path, text in found.items()}


def diff(desk: Desk, old: str, new: str) -> str:
    return clip(desk.shop.repo.diff(old, new), share(desk, 0.25))


def paths_of(checks: Iterable[Check]) -> list[str]:
    return [check.path for check in checks if check.path]


@dataclass(frozen=True)
class Shown:
    record: Record
    output: str


def shown(desk: Desk, records: Iterable[Record], *, output: bool = True) -> list[Shown]:
    """Records, with the output of those that failed."""
    records = [record.for_builders for record in records]
    each = min(6000, share(desk, 0.06) // max(1, sum(not record.passed for record in records)))
    text = desk.shop.journal.ledger.text
    return [
        Shown(record, clip(text(record.output), each) if output and not record.passed else "") for record in records
    ]
