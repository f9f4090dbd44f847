"""Finds faults that refuse a change whatever its checks say: it is too large, or a file in it needs a git filter."""

from collections import Counter
from collections.abc import Iterator

from makegood.core.bounds import Bounds
from makegood.core.settings import Settings
from makegood.core.text import some_of
from makegood.git import Repo

_MB = 1024 * 1024
_MOST_NAMED = 10


def _size_faults(repo: Repo, bounds: Bounds, old: str, new: str) -> Iterator[str]:
    written = repo.written(old, new)
    advice = "Delete what was not meant to be delivered, or have .gitignore hide it."
    if (size := sum(written.values())) > bounds.change_mb * _MB:
        largest = sorted(written, key=written.__getitem__, reverse=True)[:_MOST_NAMED]
        named = ", ".join(f"{path} ({written[path] / _MB:,.1f} MB)" for path in largest if written[path] * 100 > size)
        limit = f"bounds.change_mb is {bounds.change_mb:,}"
        yield f"The change writes {size / _MB:,.0f} MB, and {limit}. The largest: {named or some_of(largest)}. {advice}"
    if len(written) > bounds.change_files:
        folders = Counter("/".join(path.split("/")[:-1][:2]) or "." for path in written).most_common(_MOST_NAMED)
        named = ", ".join(f"{folder}/ ({number:,})" for folder, number in folders)
        limit = f"bounds.change_files is {bounds.change_files:,}"
        yield f"The change writes {len(written):,} files, and {limit}. The most are in: {named}. {advice}"


def change_faults(repo: Repo, settings: Settings, old: str, new: str) -> list[str]:
    faults = list(_size_faults(repo, settings.bounds, old, new))
    filtered = repo.filtered(old, new)
    for name in sorted(set(filtered.values()).difference(settings.project.skip_filters)):
        faults.append(
            f"The project's git attributes send these through the filter `{name}`, which makegood never runs, so they "
            f"would be committed unfiltered: {some_of([path for path in filtered if filtered[path] == name])}. "
            "Undo that, and do without them; only the operator can allow it, with project.skip_filters."
        )
    return faults
